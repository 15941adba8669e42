package sqlite

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// now is the database's clock, in milliseconds.
const now = `CAST(round(unixepoch('subsec') * 1000) AS INTEGER)`

// known stores a zero value as NULL.
func known[T string | int64](value T) driver.Value {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// blob keeps an empty payload from being stored as NULL.
func blob(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

func offsetOf(source store.Source) driver.Value {
	if source.Log == "" {
		return nil
	}
	return int64(source.Offset)
}

func pairsOf(properties []store.Property) driver.Value {
	if len(properties) == 0 {
		return nil
	}
	list := make([][2]string, len(properties))
	for i, p := range properties {
		list[i] = [2]string{p.Name, p.Value}
	}
	text, _ := json.Marshal(list) // strings always can be
	return string(text)
}

// nullable scans NULL as the zero value.
type nullable[T any] struct{ to *T }

func orZero[T any](to *T) nullable[T] { return nullable[T]{to} }

func (n nullable[T]) Scan(column any) error {
	var value sql.Null[T]
	err := value.Scan(column)
	*n.to = value.V
	return err
}

type millis struct{ to *time.Time }

func (m millis) Scan(column any) error {
	var value sql.NullInt64
	err := value.Scan(column)
	if value.Valid {
		*m.to = time.UnixMilli(value.Int64).UTC()
	}
	return err
}

// fixed scans a blob into an array's memory.
type fixed []byte

func (f fixed) Scan(column any) error {
	data, _ := column.([]byte)
	copy(f, data)
	return nil
}

type pairs struct{ to *[]store.Property }

func (p pairs) Scan(column any) error {
	text, present := column.(string)
	if !present {
		return nil
	}
	var list [][2]string
	err := json.Unmarshal([]byte(text), &list)
	for _, pair := range list {
		*p.to = append(*p.to, store.Property{Name: pair[0], Value: pair[1]})
	}
	return err
}
