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

// Err is nil if the books balance.
func (r Report) Err() error {
	if r.verified {
		return r.verifyErr()
	}
	var causes []string
	if r.Total.Missing > 0 {
		causes = append(causes, fmt.Sprintf(`%d of %d records have no state; "holdfast verify" says whether they were changed, and "holdfast seek CHANNEL --route ROUTE --broker BROKER --to OFFSET" stores them again`,
			r.Total.Missing, r.Total.Records))
	}
	causes = slices.Concat(causes, r.Commands.causes(), r.Problems)
	if len(causes) == 0 {
		return nil
	}
	return errors.New("the books do not balance: " + strings.Join(causes, "\n"))
}

// Print writes the sums, and the verdict if it is good. Err has the other.
func (r Report) Print(out io.Writer) error {
	if r.verified {
		return r.printVerified(out)
	}
	var text bytes.Buffer
	if len(r.Books) > 0 {
		printTable(&text, append(slices.Clip(r.Books), Book{Broker: "all", Sums: r.Total}))
	}
	r.Commands.print(&text)
	remarks(&text, "note", r.Notes)
	if r.Balanced {
		fmt.Fprintf(&text, "the books balance: each of %s has a state\n", r.counted())
	}
	_, err := text.WriteTo(out)
	return err
}

// counted says how many records the report covers.
func (r Report) counted() string {
	if commands := r.Commands.Total.Records; commands > 0 {
		return fmt.Sprintf("%d records and %d commands", r.Total.Records, commands)
	}
	return fmt.Sprintf("%d records", r.Total.Records)
}

func (c CommandBooks) causes() []string {
	if c.Total.Missing == 0 {
		return nil
	}
	return []string{fmt.Sprintf(`%d of %d published commands are missing; "holdfast verify --repair" records them as unknown, and sends none of them`,
		c.Total.Missing, c.Total.Records)}
}

func (c CommandBooks) print(text *bytes.Buffer) {
	if c.Total.Records > 0 {
		printTable(text, append(slices.Clip(c.Books), Book{Broker: "all", Sums: c.Total}))
	}
}

// Err is nil if the trace found a copy.
func (t Trail) Err() error {
	if len(t.Messages)+len(t.Commands) > 0 {
		return nil
	}
	where := "the brokers' append channels and the store"
	if len(t.Problems) > 0 {
		where = "what could be searched of " + where
	}
	period := "at any time"
	switch since, until := table.Time(t.Since), table.Time(t.Until); {
	case !t.Since.IsZero() && !t.Until.IsZero():
		period = "from " + since + " until " + until
	case !t.Since.IsZero():
		period = "since " + since
	case !t.Until.IsZero():
		period = "before " + until
	}
	return fmt.Errorf(`found no message %s of tenant %s that arrived %s, in %s; check the tenant, whether the device has its acknowledgement, `+
		`whether retention has passed, and whether a broker refused it: "holdfast drops" lists refusals`, t.ID, t.Tenant, period, where)
}

// Print writes each message with its copies, and then what was searched.
func (t Trail) Print(out io.Writer) error {
	var text bytes.Buffer
	for _, m := range t.Messages {
		fmt.Fprintf(&text, "message %s of tenant %s %s\n", t.ID, t.Tenant, m.inWords())
		if !m.CreatedAt.IsZero() {
			fmt.Fprintf(&text, "  created: %s\n", table.Time(m.CreatedAt))
		}
		if !m.StoredAt.IsZero() {
			fmt.Fprintf(&text, "  stored:  %s\n", table.Time(m.StoredAt))
		}
		text.WriteByte('\n')
		printCopies(&text, m.Copies)
	}
	for _, c := range t.Commands {
		c.print(&text, t.Tenant, t.ID)
	}
	for _, s := range t.Searched {
		fmt.Fprintf(&text, "searched: broker %s, channel %s, offsets %d to %d, from %s to %s\n",
			table.Escape(s.Broker), table.Escape(s.Channel), s.From, s.Until-1, table.Time(s.Oldest), table.Time(s.Newest))
	}
	remarks(&text, "incomplete", t.Problems)
	remarks(&text, "note", t.Notes)
	_, err := text.WriteTo(out)
	return err
}

func printCopies(text *bytes.Buffer, copies []Copy) {
	var rows []tracedCopy
	for _, c := range copies {
		rows = append(rows, tracedCopy{c})
	}
	if len(rows) > 0 {
		printTable(text, rows)
	}
}

// inWords does not let a stored copy speak for one with other content.
func (m Message) inWords() string {
	var apart int
	for _, c := range m.Copies {
		if c.State != Stored && c.State != Duplicate {
			apart++
		}
	}
	if m.State == Stored && apart > 0 {
		return fmt.Sprintf("is stored, except for %d of its %d copies", apart, len(m.Copies))
	}
	return m.State.inWords()
}

func (s State) inWords() string {
	switch s {
	case Failed:
		return "has failed"
	case InInbox:
		return "is waiting in the inbox"
	case Waiting:
		return "is waiting in a broker"
	case Dismissed:
		return "failed, and was dismissed"
	case Discarded:
		return "was discarded"
	case Removed:
		return "was removed by retention"
	case PossiblyRemoved:
		return "was possibly removed by retention, or else is lost"
	case Unknown:
		return "has left its broker, and no more is known"
	case Purged:
		return "was purged"
	case Unrouted:
		return "is on no route"
	default:
		return "is " + string(s)
	}
}

func printTable[R table.Row](text *bytes.Buffer, rows []R) {
	_ = table.Print(text, false, 0, rows) // a buffer takes every write
	text.WriteByte('\n')
}

func remarks(text *bytes.Buffer, label string, all []string) {
	for _, remark := range all {
		fmt.Fprintf(text, "%s: %s\n", label, table.Escape(remark))
	}
}

func (Book) Header() []string {
	return []string{"BROKER", "ROUTE", "OFFSETS", "RECORDS", "STORED", "DUPLICATES", "FAILED", "WAITING", "DISCARDED", "REMOVED", "POSSIBLY_REMOVED", "PURGED", "MISSING"}
}

func (b Book) Cells() []string {
	cells := []string{b.Broker, b.Route, ""}
	if b.Until > b.From {
		cells[2] = fmt.Sprintf("%d-%d", b.From, b.Until-1)
	}
	for _, n := range []uint64{b.Records, b.Stored, b.Duplicates, b.Failed, b.Waiting, b.Discarded, b.Removed, b.PossiblyRemoved, b.Purged, b.Missing} {
		cells = append(cells, strconv.FormatUint(n, 10))
	}
	return cells
}

func (Copy) Header() []string {
	return []string{"ARRIVED", "BROKER", "CHANNEL", "ROUTE", "OFFSET", "CLIENT", "TOPIC", "ID", "STATE"}
}

func (c Copy) Cells() []string {
	var offset string
	if c.Log != "" {
		offset = strconv.FormatUint(c.Offset, 10)
	}
	state := string(c.State)
	for _, more := range []string{string(c.Reason), c.Detail} {
		if more != "" {
			state += ": " + more
		}
	}
	return []string{table.Time(c.ArrivedAt), c.Broker, c.Channel, c.Route, offset, c.Client, c.Topic, c.ID, state}
}

// tracedCopy leaves out the ID, which all of a trail's copies share.
type tracedCopy struct{ Copy }

func (c tracedCopy) Header() []string { return withoutID(c.Copy.Header()) }
func (c tracedCopy) Cells() []string  { return withoutID(c.Copy.Cells()) }

func withoutID(cells []string) []string { return slices.Delete(cells, len(cells)-2, len(cells)-1) }
