package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

func (r Report) verifyErr() error {
	var causes []string
	if r.Total.Missing+r.Total.Altered > 0 {
		causes = append(causes, fmt.Sprintf(`of %d records, %d are missing and %d are altered; "holdfast verify --repair" puts them back`,
			r.Total.Records, r.Total.Missing, r.Total.Altered))
	}
	causes = slices.Concat(causes, r.Commands.causes(), r.Problems)
	if len(causes) == 0 {
		return nil
	}
	return errors.New("the store is not verified: " + strings.Join(causes, "\n"))
}

func (r Report) printVerified(out io.Writer) error {
	var text bytes.Buffer
	var rows []verifiedBook
	for _, book := range r.Books {
		rows = append(rows, verifiedBook{book})
	}
	if len(rows) > 0 {
		printTable(&text, append(rows, verifiedBook{Book{Broker: "all", Sums: r.Total}}))
	}
	r.Commands.print(&text)
	for _, s := range r.Spans {
		fmt.Fprintf(&text, "checked: broker %s, channel %s, offsets %d to %d, from %s to %s\n",
			table.Escape(s.Broker), table.Escape(s.Channel), s.From, s.Until-1, table.Time(s.Oldest), table.Time(s.Newest))
	}
	remarks(&text, "note", r.Notes)
	if r.Total.Repaired > 0 {
		fmt.Fprintf(&text, "repaired %d records\n", r.Total.Repaired)
	}
	if repaired := r.Commands.Total.Repaired; repaired > 0 {
		fmt.Fprintf(&text, "recorded %d missing commands, and sent none of them; \"holdfast commands --state unknown\" lists them\n", repaired)
	}
	switch {
	case r.Balanced && r.Total.Records+r.Commands.Total.Records == 0:
		text.WriteString("the brokers hold no records, so nothing could be checked\n")
	case r.Balanced:
		fmt.Fprintf(&text, "verified: none of %s is missing or altered\n", r.counted())
	}
	_, err := text.WriteTo(out)
	return err
}

// verifiedBook has the column that an audit cannot fill.
type verifiedBook struct{ Book }

func (b verifiedBook) Header() []string { return append(slices.Clip(b.Book.Header()), "ALTERED") }
func (b verifiedBook) Cells() []string {
	return append(b.Book.Cells(), strconv.FormatUint(b.Altered, 10))
}

// Print says what was deleted, and when the journals' copies go.
func (p Outcome) Print(out io.Writer) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "purged what %s sent before %s\n", p.Scope, table.Time(p.Before))
	fmt.Fprintf(&text, "deleted: %d from messages, %d from failed, %d from the inbox\n", p.Deleted.Messages, p.Deleted.Failed, p.Deleted.Inbox)
	if p.Deleted.Commands+p.Deleted.Devices > 0 {
		fmt.Fprintf(&text, "deleted: %d from commands, %d from devices\n", p.Deleted.Commands, p.Deleted.Devices)
	}
	for _, c := range p.Copies {
		when := "expire at " + table.Time(c.At)
		if c.Queue {
			when = "go when its workers have passed them"
		} else if c.At.IsZero() {
			when = "stay until newer records push them out, for it has no retention.age"
		}
		fmt.Fprintf(&text, "broker %s, channel %s: the journal's copies are never delivered again, and %s\n", table.Escape(c.Broker), table.Escape(c.Channel), when)
	}
	for _, group := range p.StoppedGroups {
		fmt.Fprintf(&text, "processor group %s does not run, and its state may hold copies; start it, and it deletes them\n", table.Escape(group.String()))
	}
	if p.GroupsUnknown != "" {
		fmt.Fprintf(&text, "a processor group that does not run may hold copies, and the groups are not known: %s\n", table.Escape(p.GroupsUnknown))
	}
	text.WriteString("earlier backups still hold the data\n")
	_, err := text.WriteTo(out)
	return err
}
