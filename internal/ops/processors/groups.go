// Package processors shows the processor groups as they report themselves, and sends them operators' requests.
package processors

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/retention"
)

// What a group's report says of it.
const (
	Running = "running"
	// Stopped is a group whose last instance has ended in good order, and Silent one whose instances no longer report.
	Stopped    = "stopped"
	Silent     = "silent"
	Unreadable = "unreadable"
)

// Reports lists the groups.
type Reports interface {
	DatabaseName() string
	GroupReports(ctx context.Context) ([]store.GroupStatus, error)
}

// ListStore is what List needs of the store.
type ListStore interface {
	Reports
	retention.Store
}

// Summary is a group in one line.
type Summary struct {
	store.GroupID
	Status     string  `json:"status"`
	Instances  int     `json:"instances"`
	LagSeconds float64 `json:"lagSeconds"`
	SetAside   int64   `json:"setAside"`
	// HoldsRetention is true while expired messages stay because the group has not read them.
	HoldsRetention bool `json:"holdsRetention"`
}

// Group is all that is known of a group. Its JSON form is what "processors --json" prints.
type Group struct {
	Summary
	store.Selection
	// Problems are those of its instances, of its report and of retention.
	Problems    []string              `json:"problems"`
	Since       time.Time             `json:"since,omitzero"`
	ReadThrough time.Time             `json:"readThrough,omitzero"`
	ReportedAt  time.Time             `json:"reportedAt,omitzero"`
	Running     []store.GroupInstance `json:"running"`
	Latest      []store.SetAsideNote  `json:"latest"`
}

// List returns the groups that have made themselves known. The configuration says what retention would delete.
func List(ctx context.Context, database ListStore, c *config.Config) ([]Group, error) {
	reports, err := database.GroupReports(ctx)
	if err != nil {
		return nil, err
	}
	return describeAll(ctx, database, c, reports)
}

// Show returns one group of the list.
func Show(ctx context.Context, database ListStore, c *config.Config, choice Choice) (Group, error) {
	report, err := find(ctx, database, choice)
	if err != nil {
		return Group{}, err
	}
	groups, err := describeAll(ctx, database, c, []store.GroupStatus{report})
	if err != nil {
		return Group{}, err
	}
	return groups[0], nil
}

// Retention is the policy by which heartbeat deletes under a configuration.
func Retention(c *config.Config) retention.Policy {
	return retention.Policy{Keep: c.Store.Keep, KeepFailed: c.Store.KeepFailed, Tenants: c.Tenants}
}

func describeAll(ctx context.Context, database retention.Store, c *config.Config, reports []store.GroupStatus) ([]Group, error) {
	holding, err := Retention(c).Holding(ctx, database, reports, time.Now())
	if err != nil {
		return nil, err
	}
	groups := make([]Group, len(reports))
	for i, report := range reports {
		holds := slices.ContainsFunc(holding, func(other store.GroupStatus) bool { return other.GroupID == report.GroupID })
		groups[i] = groupOf(report, holds)
	}
	return groups, nil
}

func groupOf(report store.GroupStatus, holds bool) Group {
	running := append([]store.GroupInstance{}, report.Running()...)
	return Group{
		Summary: Summary{
			GroupID: report.GroupID, Status: statusOf(report), Instances: len(running),
			LagSeconds: report.Lag().Seconds(), SetAside: report.SetAside, HoldsRetention: holds,
		},
		Selection: report.Selection, Problems: problemsOf(report, holds),
		Since: report.Since.UTC(), ReadThrough: report.ReadThrough.UTC(), ReportedAt: report.ReportedAt.UTC(),
		Running: running, Latest: append([]store.SetAsideNote{}, report.Latest...),
	}
}

func statusOf(report store.GroupStatus) string {
	switch {
	case report.Fault != "":
		return Unreadable
	case len(report.Running()) > 0:
		return Running
	case len(report.Instances) > 0:
		return Silent
	}
	return Stopped
}

// problemsOf names a problem once, since all instances are likely to have the same.
func problemsOf(report store.GroupStatus, holds bool) []string {
	const most = 3
	problems := []string{}
	for _, instance := range report.Running() {
		if instance.Problem != "" && !slices.Contains(problems, instance.Problem) && len(problems) < most {
			problems = append(problems, instance.Problem)
		}
	}
	switch {
	case holds:
		return append(problems, "retention waits for it, and the store grows meanwhile; "+retention.HoldCure(report))
	case report.Fault != "":
		return append(problems, retention.HoldCure(report))
	}
	return problems
}
