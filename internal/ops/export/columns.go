package export

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/document/fields"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// maxColumns bounds the payloads' fields that get a column.
const maxColumns = 500

var errEnough = errors.New("all columns are known")

// ParseFields reads names of fields, with commas between them. A comma that no slash follows is part of a name.
func ParseFields(text string) (names []string, _ error) {
	for i, name := range strings.Split(strings.ReplaceAll(strings.TrimSpace(text), ", /", ",/"), ",/") {
		if i > 0 {
			name = "/" + name
		}
		if err := fields.CheckName(name); err != nil {
			return nil, err
		}
		if len(names) == maxColumns {
			return nil, fmt.Errorf("name %d fields at most", maxColumns)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// NewCSV finds the columns, which the header needs before the first row. That reads all messages, unless
// fields are chosen. Then it reads until it has seen each, and one that no message has is a usage.Error.
// With a patience above zero, it reads for no longer than that.
func NewCSV(source Source, chosen []string, patience time.Duration) (*CSV, error) {
	format := &CSV{places: map[string]int{}, keepsRest: chosen == nil}
	for _, name := range chosen {
		format.addColumn(name)
	}
	unseen, isEmpty, started := slices.Clone(chosen), true, time.Now()
	err := source(func(m store.Message) error {
		isEmpty = false
		found, _ := format.fieldsOf(m.Payload) // a payload without fields needs no column
		for _, field := range found {
			format.addColumn(field.Name)
			unseen = slices.DeleteFunc(unseen, func(name string) bool { return name == field.Name })
		}
		isComplete := len(unseen) == 0 && (chosen != nil || len(format.names) == maxColumns)
		if isComplete || patience > 0 && time.Since(started) > patience {
			return errEnough
		}
		return nil
	})
	switch {
	case errors.Is(err, errEnough):
	case err != nil:
		return nil, err
	case len(unseen) > 0 && !isEmpty:
		return nil, usage.Errorf("none of these messages has the field %q; leave the fields out to get them all", unseen[0])
	}
	return format, nil
}

func (c *CSV) fieldsOf(payload []byte) ([]fields.Field, error) {
	if c.keepsRest {
		return fields.Of(payload)
	}
	return fields.Pick(payload, c.names)
}

func (c *CSV) addColumn(name string) {
	if _, known := c.places[name]; !known && name != "" && len(c.names) < maxColumns {
		c.places[name] = len(c.names)
		c.names = append(c.names, name)
	}
}
