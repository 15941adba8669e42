package export

import (
	"bufio"
	"encoding/base64"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/document/fields"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// CSV is for spreadsheets. It has a column for each field of the payloads.
type CSV struct {
	// names are the fields that have a column, and places says which.
	names  []string
	places map[string]int
	// keepsRest adds a last column, for a payload that the other columns do not hold whole.
	keepsRest bool
}

// byteOrderMark is what tells Excel that the file is UTF-8.
const byteOrderMark = "\ufeff"

func (c *CSV) start(out *bufio.Writer) {
	header := []string{"createdAt", "receivedAt", "storedAt", "tenant", "device", "id", "topic"}
	for _, name := range c.names {
		header = append(header, textCell("payload"+name))
	}
	if c.keepsRest {
		header = append(header, "payload")
	}
	_, _ = out.WriteString(byteOrderMark)
	_ = writeLine(out, header)
}

func (c *CSV) row(out *bufio.Writer, m store.Message) error {
	found, err := c.fieldsOf(m.Payload)
	values, isWhole := make([]string, len(c.names)), err == nil
	for _, field := range found {
		place, hasColumn := c.places[field.Name]
		if hasColumn {
			values[place] = fieldCell(field)
		}
		isWhole = isWhole && hasColumn
	}
	switch {
	case c.keepsRest && isWhole:
		values = append(values, "")
	case c.keepsRest:
		values = append(values, textCell(wholePayload(m.Payload)))
	}
	cells := []string{timeCell(m.CreatedAt()), timeCell(m.ReceivedAt), timeCell(m.StoredAt), textCell(m.Tenant), textCell(m.Client), textCell(m.ID), textCell(m.Topic)}
	return writeLine(out, append(cells, values...))
}

func wholePayload(payload []byte) string {
	body, err := fields.Body(payload)
	if err != nil {
		return "base64:" + base64.StdEncoding.EncodeToString(payload)
	}
	return string(body)
}

// The line has one cell, so a strict reader fails on it.
func (*CSV) brokenOff(out *bufio.Writer, warning string) {
	_ = writeLine(out, []string{textCell(warning)})
}

func writeLine(out *bufio.Writer, cells []string) error {
	_, err := out.WriteString(strings.Join(cells, ",") + "\r\n")
	return err
}
