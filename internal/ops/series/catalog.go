package series

import (
	"slices"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/internal/document/fields"
)

// A device chooses its fields and topics, so a catalog lists no more than these.
const maxNames, maxTopics, maxTopicBytes = 200, 50, 1024

// Catalog is what some messages offer to a chart.
type Catalog struct {
	// Fields have had a number, and Topics have had such a field. Both are in the order in which they were met.
	Fields []string `json:"fields"`
	Topics []string `json:"topics"`
	// More is set if a bound has left out a field or a topic.
	More bool `json:"more"`

	listed map[string]bool
}

func newCatalog() Catalog {
	return Catalog{Fields: []string{}, Topics: []string{}, listed: map[string]bool{}}
}

// add reports whether the payload has a number.
func (c *Catalog) add(topic string, payload []fields.Field) (hasNumber bool) {
	for _, field := range payload {
		if field.Kind != fields.Number {
			continue
		}
		hasNumber = true
		switch {
		case c.listed[field.Name]:
		case len(c.Fields) == maxNames:
			c.More = true
		default:
			c.listed[field.Name] = true
			c.Fields = append(c.Fields, field.Name)
		}
	}
	switch {
	case !hasNumber || slices.Contains(c.Topics, topic):
	case len(c.Topics) == maxTopics || len(topic) > maxTopicBytes:
		c.More = true
	default:
		c.Topics = append(c.Topics, topic)
	}
	return hasNumber
}

// fieldsOf gives none for a payload that is neither JSON nor CBOR.
func fieldsOf(payload []byte) []fields.Field {
	found, _ := fields.Of(payload)
	return found
}

// numberOf refuses a number that is too large for a float64, so that every value is finite.
func numberOf(field fields.Field) (_ float64, isNumber bool) {
	if field.Kind != fields.Number {
		return 0, false
	}
	value, err := strconv.ParseFloat(field.Value, 64)
	return value, err == nil
}
