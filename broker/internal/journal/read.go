package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/fxamacker/cbor/v2"
)

// Snapshot is everything in a journal but its records.
type Snapshot struct {
	Counters      Counters
	Logs          []LogState
	Cursors       []CursorState
	Groups        []GroupState
	Sessions      []SessionState
	Subscriptions []SubscriptionState
	Retentions    []Retention
	Histories     []History
	Salvages      []Salvaged
	Held          map[uint64][]Held // by session
	Flows         map[uint64][]Flow // by session
}

// Load reads what a starting broker needs.
func (j *Journal) Load() (*Snapshot, error) {
	s := &Snapshot{}
	var counters []Counters
	err := cmp.Or(
		loadAll(j, keyCounters, &counters),
		loadAll(j, keyLog, &s.Logs),
		loadAll(j, keyCursor, &s.Cursors),
		loadAll(j, keyGroup, &s.Groups),
		loadAll(j, keySession, &s.Sessions),
		loadAll(j, keySubscription, &s.Subscriptions),
		loadAll(j, keyRetention, &s.Retentions),
		loadAll(j, keyHistory, &s.Histories),
		loadAll(j, keySalvaged, &s.Salvages),
		loadPages(j, keyHeld, &s.Held, (*fields).held),
		loadPages(j, keyFlows, &s.Flows, (*fields).flow),
	)
	if len(counters) > 0 {
		s.Counters = counters[0]
	}
	return s, err
}

func loadAll[T state](j *Journal, kind byte, into *[]T) error {
	decoding, err := cbor.DecOptions{MaxArrayElements: 1<<31 - 1}.DecMode()
	if err != nil {
		return err
	}
	return j.scan([]byte{kind}, []byte{kind + 1}, func(_, value []byte) (bool, error) {
		var loaded T
		err := decoding.Unmarshal(value, &loaded)
		*into = append(*into, loaded)
		return true, err
	})
}

func loadPages[T Held | Flow](j *Journal, kind byte, into *map[uint64][]T, decode func(*fields) T) error {
	*into = map[uint64][]T{}
	return j.scan([]byte{kind}, []byte{kind + 1}, func(key, value []byte) (bool, error) {
		if len(key) < 9 {
			return false, errGarbled
		}
		session, f := binary.BigEndian.Uint64(key[1:]), fields{rest: value}
		for len(f.rest) > 0 {
			(*into)[session] = append((*into)[session], decode(&f))
		}
		return true, f.err
	})
}

// Records returns consecutive records of a log that include offset. It reads whole blocks until it
// has about maxBytes, and at least one.
func (j *Journal) Records(log, offset uint64, maxBytes int) ([]Record, error) {
	var records []Record
	err := j.scan(blockKey(log, offset), serialKey(keyBlock, log+1), func(_, value []byte) (bool, error) {
		longer, err := DecodeBlock(records, bytes.Clone(value))
		if err != nil || longer[len(longer)-1].Offset != longer[0].Offset+uint64(len(longer))-1 {
			return false, err
		}
		records = longer
		maxBytes -= len(value)
		return maxBytes > 0, nil
	})
	if len(records) > 0 && records[0].Offset <= offset {
		return records, nil // damage further on fails only the reader who gets there
	}
	if IsDamage(err) {
		if records, otherErr := j.blockAround(log, offset); records != nil || otherErr != nil {
			return records, otherErr
		}
	}
	return nil, cmp.Or(err, damaged(j.dir, gapAt(log, offset)))
}

// Record returns one record of a log. It copies nothing else of the record's block, so it costs far less than Records.
func (j *Journal) Record(log, offset uint64) (found *Record, err error) {
	err = j.scan(blockKey(log, offset), serialKey(keyBlock, log+1), func(_, value []byte) (bool, error) {
		found = copyFromBlock(value, offset)
		return false, nil
	})
	if found != nil && err == nil {
		return found, nil
	}
	records, err := j.Records(log, offset, 0) // this reads around damage, or names it
	if err != nil {
		return nil, err
	}
	return &records[offset-records[0].Offset], nil
}

// Retained calls visit, until it returns false, for each retained message whose topic has the
// prefix and does not sort before from.
func (j *Journal) Retained(prefix, from string, visit func(*Record) bool) error {
	// No UTF-8 text contains the byte 0xFF.
	return j.scan(retainedKey(max(prefix, from)), retainedKey(prefix+"\xff"), func(_, value []byte) (bool, error) {
		records, err := DecodeBlock(nil, bytes.Clone(value))
		return err == nil && visit(&records[0]), err
	})
}

// RetainedAt returns a topic's retained message, or nil.
func (j *Journal) RetainedAt(topic string) (*Record, error) { return j.recordAt(retainedKey(topic)) }

func (j *Journal) recordAt(key []byte) (*Record, error) {
	value, err := j.get(key)
	if value == nil {
		return nil, err
	}
	records, err := DecodeBlock(nil, value)
	if err != nil {
		return nil, damaged(j.dir, err)
	}
	return &records[0], nil
}

func (j *Journal) scan(from, until []byte, visit func(key, value []byte) (more bool, err error)) error {
	if bytes.Compare(from, until) >= 0 {
		return nil
	}
	iterator, err := j.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: until})
	if err != nil {
		return damaged(j.dir, err)
	}
	err = visitEach(iterator, visit)
	if err := cmp.Or(iterator.Close(), err); err != nil {
		return damaged(j.dir, err)
	}
	return nil
}

func visitEach(iterator *pebble.Iterator, visit func(key, value []byte) (more bool, err error)) error {
	for found := iterator.First(); found; found = iterator.Next() {
		value, err := iterator.ValueAndErr()
		if err != nil {
			return err
		}
		if more, err := visit(iterator.Key(), value); err != nil || !more {
			return err
		}
	}
	return nil
}

// get returns a copy of a key's value. It is nil only if the key is missing.
func (j *Journal) get(key []byte) ([]byte, error) {
	value, closer, err := j.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, damaged(j.dir, err)
	}
	return append([]byte{}, value...), closer.Close()
}
