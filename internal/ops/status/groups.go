package status

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/ops/processors"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/retention"
)

func groups(ctx context.Context, sources Sources) ([]processors.Group, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return processors.List(ctx, sources.Store, sources.Config)
}

// addGroups takes a group's trouble for its program's, and only notes it. The exception is a group that holds
// retention and does not run, since the store then grows until someone acts.
func (r *Report) addGroups(f facts) {
	switch hidden := errors.Is(f.groupsErr, store.ErrReportsHidden); {
	case hidden && processors.Retention(f.config).DeletesMessages():
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s: %v", retention.Unguarded, f.groupsErr))
	case !hidden && f.groupsErr != nil:
		r.Warnings = append(r.Warnings, fmt.Sprintf("the processor groups are not known: %v", f.groupsErr))
	}
	for _, group := range f.groups {
		r.Processors = append(r.Processors, group.Summary)
		troubles := troublesOf(group)
		if len(troubles) == 0 {
			continue
		}
		text := fmt.Sprintf("processor group %s: %s", group.GroupID, strings.Join(troubles, "; "))
		if group.HoldsRetention && group.Status != processors.Running {
			r.degrade("%s", text)
		} else {
			r.Warnings = append(r.Warnings, text)
		}
	}
}

func troublesOf(group processors.Group) (troubles []string) {
	switch {
	case group.Status == processors.Stopped || group.Status == processors.Silent:
		troubles = append(troubles, "no instance runs")
	case group.LagSeconds > maxLag.Seconds():
		troubles = append(troubles, fmt.Sprintf("it is %s behind", group.Lag()))
	}
	if group.SetAside > 0 {
		troubles = append(troubles, fmt.Sprintf(`%d set aside, and "holdfast processors show %s" says why`, group.SetAside, group.Arguments()))
	}
	return append(troubles, group.Problems...)
}
