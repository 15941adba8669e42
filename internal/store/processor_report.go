package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The bounds of what Holdfast reads of the reports.
const (
	// MaxGroups is how many reports are used.
	MaxGroups = 1000
	// MaxReportBytes is the size of one report, as it is stored.
	MaxReportBytes = 256 << 10

	maxReportedInstances = 100
	maxReportedName      = 256
	maxReportedError     = 1024
	maxStateName         = 64
)

// ErrReportTooLarge is the fault of a report of more than MaxReportBytes.
var ErrReportTooLarge = fmt.Errorf("it is larger than %d KiB", MaxReportBytes>>10)

// Check says why no group can have this ID.
func (id GroupID) Check() error {
	unfit := func(r rune) bool { return r == '/' || r == utf8.RuneError || unicode.IsControl(r) }
	if len(id.State) > maxStateName || strings.ContainsFunc(id.State, unfit) {
		return fmt.Errorf("no database is called %.80q; give the name of the one with the group's state", id.State)
	}
	return CheckGroupName(id.Name)
}

// ParseGroupID undoes String. It returns false for a text that names no group.
func ParseGroupID(text string) (GroupID, bool) {
	id := GroupID{Name: text}
	if state, name, both := strings.Cut(text, "/"); both {
		id = GroupID{Name: name, State: state}
	}
	return id, id.Check() == nil && id.String() == text
}

// unnamedPrefix starts no group's name.
const unnamedPrefix = "_"

// UnnamedNumber returns the StoredReport.Number that the ID stands for, if it is that of a report whose
// key names no group.
func (id GroupID) UnnamedNumber() (int64, bool) {
	digits, unnamed := strings.CutPrefix(id.String(), unnamedPrefix)
	number, err := strconv.ParseUint(digits, 16, 64)
	return int64(number), unnamed && err == nil
}

// Clipped returns the report with its lists and texts cut to lengths that suit a table, and in valid UTF-8.
// The tenants stay whole, since retention goes by them.
func (r GroupReport) Clipped() GroupReport {
	r.Topic = clip(r.Topic, maxReportedError)
	r.Instances = slices.Clone(r.Instances[:min(len(r.Instances), maxReportedInstances)])
	for i := range r.Instances {
		instance := &r.Instances[i]
		instance.Name = clip(instance.Name, maxReportedName)
		instance.Problem = clip(instance.Problem, maxReportedError)
	}
	r.Latest = slices.Clone(r.Latest[:min(len(r.Latest), MaxReportedSetAside)])
	for i := range r.Latest {
		note := &r.Latest[i]
		for _, text := range []*string{&note.Tenant, &note.ID, &note.Topic, &note.Client} {
			*text = clip(*text, maxReportedName)
		}
		note.Key = clip(note.Key, maxReportedError)
		note.Error = clip(note.Error, maxReportedError)
	}
	return r
}

// clip leaves alone a text that it has returned.
func clip(text string, longest int) string {
	const ellipsis = "…"
	text = strings.ToValidUTF8(text, string(utf8.RuneError))
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest-len(ellipsis)], "") + ellipsis
}

// StoredReport is what a store has found in the place of a report.
type StoredReport struct {
	// Key should be the group's ID. Number tells the report from the others if it is not.
	Key    string
	Number int64
	// Report is of no use if there is an Err.
	Report GroupReport
	Err    error
	// Now is the database's time.
	Now time.Time
}

// Status checks and clips the report.
func (s StoredReport) Status() GroupStatus {
	id, named := ParseGroupID(s.Key)
	if !named {
		id = GroupID{Name: unnamedPrefix + strconv.FormatUint(uint64(s.Number), 16)}
		return faulty(id, errors.New("its _id names no group"))
	}
	if err := cmp.Or(s.Err, s.check(id)); err != nil {
		return faulty(id, err)
	}
	return GroupStatus{GroupReport: s.Report.Clipped(), Age: max(0, s.Now.Sub(s.Report.ReportedAt))}
}

func (s StoredReport) check(id GroupID) error {
	r := s.Report
	times := []time.Time{r.Since, r.ReadThrough, r.WaitingSince, r.RequestsThrough, r.ReportedAt}
	for _, instance := range r.Instances {
		times = append(times, instance.StartedAt)
	}
	for _, note := range r.Latest {
		times = append(times, note.At)
	}
	switch {
	case r.GroupID != id:
		return errors.New("its group and state differ from its _id")
	case slices.ContainsFunc(times, func(t time.Time) bool { return t.Year() < 1 || t.Year() > 9999 }):
		return errors.New("it has a time outside the years 1 to 9999")
	case r.ReportedAt.IsZero() || r.ReportedAt.After(s.Now.Add(LateWrites)):
		return errors.New("its reportedAt is missing, or in the future")
	case r.ReadThrough.After(r.ReportedAt.Add(LateWrites)):
		return errors.New("its readThrough is in the future")
	case r.SetAside < 0:
		return errors.New("its setAside is negative")
	case slices.ContainsFunc(r.Tenants, func(tenant string) bool { return tenant == "" || clip(tenant, maxReportedName) != tenant }):
		return errors.New("it selects something that is no tenant's name")
	}
	return nil
}

func faulty(id GroupID, cause error) GroupStatus {
	return GroupStatus{GroupReport: GroupReport{GroupID: id}, Fault: clip(cause.Error(), maxReportedName)}
}

// OrderGroups sorts up to MaxGroups+1 statuses. One that is too many gets a fault, which stands for all that
// were not read.
func OrderGroups(groups []GroupStatus) []GroupStatus {
	if len(groups) > MaxGroups {
		groups[MaxGroups] = faulty(groups[MaxGroups].GroupID, fmt.Errorf("the store has more than %d reports, and the rest are not read", MaxGroups))
	}
	slices.SortFunc(groups, func(a, b GroupStatus) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.State, b.State)) })
	// Unnamed reports may share a number.
	return slices.CompactFunc(groups, func(a, b GroupStatus) bool { return a.GroupID == b.GroupID })
}
