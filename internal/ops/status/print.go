package status

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

// noVersion stands for the version of a process that is too old to report one.
const noVersion = "not reported"

// Err is nil unless the installation is degraded.
func (r Report) Err() error {
	if r.State == OK {
		return nil
	}
	return errors.New(Degraded + ": " + strings.Join(r.Causes, "\n"))
}

// Print writes the verdict first, and then a table for each kind of part.
func (r Report) Print(out io.Writer) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "holdfast is %s\n", r.State)
	for _, cause := range r.Causes {
		fmt.Fprintf(&text, "  cause: %s\n", table.Escape(cause))
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(&text, "  note: %s\n", table.Escape(warning))
	}
	printTable(&text, r.Brokers)
	printTable(&text, r.links())
	printTable(&text, r.notableShares())
	printTable(&text, r.Routes)
	printTable(&text, slices.Concat(r.Workers, r.Consoles))
	printTable(&text, r.Processors)
	printTable(&text, r.deviceRows())
	printTable(&text, []Store{r.Store})
	if r.Store.MessagesEstimated || r.Store.FailedEstimated {
		fmt.Fprintln(&text, `~ is MongoDB's estimate, which can stay too low after a crash; "holdfast audit" shows whether a message is missing`)
	}
	printTable(&text, r.Store.Members)
	fmt.Fprintf(&text, "\nthis command's version is %s\n", r.Version)
	_, err := text.WriteTo(out)
	return err
}

func printTable[R table.Row](text *bytes.Buffer, rows []R) {
	if len(rows) > 0 {
		text.WriteByte('\n')
		_ = table.Print(text, false, 0, rows) // a buffer takes every write
	}
}

func (Broker) Header() []string {
	return []string{"BROKER", "STATE", "URL", "CONNECTIONS", "SESSIONS", "JOURNAL", "FREE", "MEMORY", "CLIENTS", "VERSION"}
}

func (b Broker) Cells() []string {
	if b.Disk == nil {
		return []string{b.Name, b.State, b.URL, "", "", "", "", "", "", ""}
	}
	return []string{b.Name, b.State, b.URL, strconv.Itoa(b.Connections), strconv.Itoa(b.Sessions),
		config.Size(b.Disk.UsedBytes).String(), config.Size(b.Disk.FreeBytes).String(), memoryCell(b.Memory),
		strconv.Itoa(b.Clients), cmp.Or(b.Version, noVersion)}
}

func (Route) Header() []string {
	return []string{"ROUTE", "BROKER", "BACKLOG", "LAG", "CANARY", "READERS"}
}

func (r Route) Cells() []string {
	return []string{r.Name, r.Broker, strconv.FormatUint(r.Backlog, 10), span(r.LagSeconds), r.Canary.cell(), strings.Join(r.Members, ", ")}
}

func (Worker) Header() []string {
	return []string{"WORKER", "NAME", "STATE", "HOST", "LAST SEEN", "VERSION"}
}

func (w Worker) Cells() []string {
	return []string{w.Role, w.Name, w.State, w.Host, table.Time(w.LastSeen), cmp.Or(w.Version, noVersion)}
}

func (Store) Header() []string {
	return []string{"STORE", "STATE", "MESSAGES", "FAILED", "DUPLICATES", "INBOX", "LAG"}
}

func (s Store) Cells() []string {
	if s.State == down {
		return []string{s.Kind, s.State, "", "", "", "", ""}
	}
	return []string{s.Kind, s.State, countCell(s.Messages, s.MessagesEstimated), countCell(s.Failed, s.FailedEstimated),
		fmt.Sprint(s.Duplicates), fmt.Sprint(s.Inbox), span(s.LagSeconds)}
}

func countCell(count int64, isEstimate bool) string {
	if isEstimate {
		return fmt.Sprint("~", count)
	}
	return fmt.Sprint(count)
}

func (Member) Header() []string { return []string{"MEMBER", "STATE", "LAG"} }

func (m Member) Cells() []string { return []string{m.Name, m.State, span(m.LagSeconds)} }
