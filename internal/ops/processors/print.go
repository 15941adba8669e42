package processors

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func (Summary) Header() []string {
	return []string{"GROUP", "STATE IN", "STATUS", "INSTANCES", "LAG", "SET ASIDE"}
}

func (s Summary) Cells() []string {
	cells := []string{s.Name, cmp.Or(s.State, store.OwnState), s.Status}
	if s.Status == Unreadable {
		return append(cells, "", "", "")
	}
	return append(cells, fmt.Sprint(s.Instances), s.Lag().String(), fmt.Sprint(s.SetAside))
}

// Lag is LagSeconds, rounded for people.
func (s Summary) Lag() time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	lag := time.Duration(min(s.LagSeconds, century.Seconds()) * float64(time.Second))
	if lag >= 10*time.Second {
		return lag.Round(time.Second)
	}
	return lag.Round(time.Millisecond)
}

// selects says which messages are the group's.
func (g Group) selects() string {
	const most = 10
	var parts []string
	if len(g.Tenants) > 0 {
		parts = append(parts, "tenants "+strings.Join(g.Tenants[:min(len(g.Tenants), most)], ","))
	}
	if len(g.Tenants) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(g.Tenants)-most))
	}
	if g.Topic != "" {
		parts = append(parts, "topic "+g.Topic)
	}
	if len(parts) == 0 && g.Status != Unreadable {
		return "all"
	}
	return strings.Join(parts, " ")
}

func (g Group) Header() []string { return append(g.Summary.Header(), "SELECTION", "PROBLEMS") }

func (g Group) Cells() []string {
	return append(g.Summary.Cells(), g.selects(), strings.Join(g.Problems, " | "))
}

// Print writes the group's details, its instances and its latest messages set aside.
func (g Group) Print(out io.Writer) error {
	var fields []table.Field
	labels := g.Summary.Header()
	for i, cell := range g.Summary.Cells() {
		fields = append(fields, table.Field{strings.ToLower(labels[i]), cell})
	}
	fields = append(fields, table.Field{"selection", g.selects()}, table.Field{"start", table.Time(g.Since)},
		table.Field{"read through", table.Time(g.ReadThrough)}, table.Field{"reported", table.Time(g.ReportedAt)})
	for _, problem := range g.Problems {
		fields = append(fields, table.Field{"problem", problem})
	}
	instances := table.Rows(g.Running, []string{"INSTANCE", "STARTED", "PARTITIONS", "PROBLEM"}, func(i store.GroupInstance) []string {
		return []string{i.Name, table.Time(i.StartedAt), fmt.Sprint(i.Partitions), i.Problem}
	})
	notes := table.Rows(g.Latest, []string{"SET ASIDE", "KEY", "TENANT", "ID", "TOPIC", "ATTEMPTS", "ERROR"}, func(n store.SetAsideNote) []string {
		return []string{table.Time(n.At), n.Key, n.Tenant, n.ID, n.Topic, fmt.Sprint(n.Attempts), n.Error}
	})
	// A buffer takes every write.
	var text bytes.Buffer
	_ = table.PrintDetails(&text, fields)
	for _, rows := range [][]table.Row{instances, notes} {
		if len(rows) > 0 {
			_ = table.Print(&text, false, 0, rows)
			text.WriteByte('\n')
		}
	}
	if unnamed := g.SetAside - int64(len(g.Latest)); unnamed > 0 {
		fmt.Fprintf(&text, "%d more are set aside, in the group's state\n", unnamed)
	}
	_, err := fmt.Fprintln(out, strings.TrimRight(text.String(), "\n"))
	return err
}
