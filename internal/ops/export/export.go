// Package export writes messages as CSV or as JSON Lines. It holds one message at a time.
package export

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/holdfast-mqtt/holdfast/internal/document/fields"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Source visits the messages of an export. It may be called twice.
type Source func(visit func(store.Message) error) error

// Format is how messages are written.
type Format interface {
	start(out *bufio.Writer)
	row(out *bufio.Writer, m store.Message) error
	// brokenOff writes a line that no reader can take for a message.
	brokenOff(out *bufio.Writer, warning string)
}

// Write exports the messages. If their source fails after the first, the output ends in a line that says
// so, with what explain makes of the error. If it fails before, nothing is written.
func Write(to io.Writer, format Format, source Source, explain func(error) error) error {
	out := bufio.NewWriterSize(to, 32<<10) // it keeps its first error for Flush
	var written int
	err := source(func(m store.Message) error {
		if written == 0 {
			format.start(out)
		}
		written++
		return format.row(out, m)
	})
	switch {
	case err == nil && written == 0:
		format.start(out)
	case err != nil && written > 0:
		format.brokenOff(out, fmt.Sprintf("INCOMPLETE: the export broke off after %d messages: %v", written, explain(err)))
	}
	return cmp.Or(err, out.Flush())
}

// JSONLines has a stored document on each line, always with its decoded body.
type JSONLines struct{}

func (JSONLines) start(*bufio.Writer) {}

func (JSONLines) row(out *bufio.Writer, m store.Message) error {
	if m.Body == nil {
		body, err := fields.Body(m.Payload)
		m.Body, m.BodyOmitted = json.RawMessage(body), ""
		if err != nil {
			m.BodyOmitted = err.Error()
		}
	}
	return table.WriteJSON(out, listing.Message(m))
}

// The line is no JSON, so that a program fails on it.
func (JSONLines) brokenOff(out *bufio.Writer, warning string) {
	_, _ = out.WriteString(table.Escape(warning) + "\n")
}
