package processors

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Choice is how an operator names a group.
type Choice struct {
	Name string
	// State is the database with the group's state, or store.OwnState. If it is empty, the name must do.
	State string
}

// idIn is that of the group, if the choice has a State. A group whose state is in the store's own database
// has no State in its ID, also if it was given that database by name.
func (c Choice) idIn(database Reports) store.GroupID {
	if c.State == store.OwnState || c.State == database.DatabaseName() {
		return store.GroupID{Name: c.Name}
	}
	return store.GroupID(c)
}

func exactly(id store.GroupID) Choice { return Choice{id.Name, cmp.Or(id.State, store.OwnState)} }

// unknownError says that no report fits a choice.
type unknownError struct {
	choice Choice
	// others are the states of the groups that have its name.
	others []string
}

func (e unknownError) Error() string {
	if len(e.others) > 0 {
		return fmt.Sprintf("no group %.80q with its state in %.80s has made itself known; for that name, --state can be %s", e.choice.Name, e.choice.State, strings.Join(e.others, ", "))
	}
	return fmt.Sprintf(`no group %.80q has made itself known; "holdfast processors" lists those that have`, e.choice.Name)
}

// find returns the chosen group's report. If none fits, or several do, the error is a usage.Error.
func find(ctx context.Context, database Reports, choice Choice) (store.GroupStatus, error) {
	groups, err := database.GroupReports(ctx)
	if err != nil {
		return store.GroupStatus{}, err
	}
	groups = slices.DeleteFunc(groups, func(group store.GroupStatus) bool { return group.Name != choice.Name })
	var states []string
	for _, group := range groups {
		if group.GroupID == choice.idIn(database) && choice.State != "" {
			return group, nil
		}
		states = append(states, exactly(group.GroupID).State)
	}
	switch {
	case choice.State != "" || len(groups) == 0:
		return store.GroupStatus{}, usage.Mark(unknownError{choice, states})
	case len(groups) > 1:
		return store.GroupStatus{}, usage.Errorf("%d groups are called %s; choose one with --state, which can be %s", len(groups), choice.Name, strings.Join(states, ", "))
	}
	return groups[0], nil
}
