// Package payload builds a message's CBOR map from the caller's body, an ID and a creation time, and reads one back.
package payload

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

// Build returns the payload and its ID. A zero ID or time is taken from the body, or else made.
func Build(body any, id envelope.ID, created time.Time) ([]byte, envelope.ID, error) {
	encoded, err := encode(body)
	if err != nil {
		return nil, id, err
	}
	fields, err := split(encoded)
	if err != nil {
		return nil, id, err
	}
	id, err = chooseID(id, fields.ids)
	if err != nil {
		return nil, id, err
	}
	created, err = chooseCreated(created, fields.times)
	if err != nil {
		return nil, id, err
	}
	encodedID, err := id.MarshalCBOR()
	if err != nil {
		return nil, id, err
	}
	out := appendHead(make([]byte, 0, len(fields.rest)+48), majorMap, uint64(fields.count)+2)
	out = append(append(out, majorText|1, 'i'), encodedID...)
	out = appendTime(append(out, majorText|1, 'c'), created)
	return append(out, fields.rest...), id, nil
}

// Template encodes a body that Build is to give a new ID and time again and again.
// The result shares no memory with the body.
func Template(body any) ([]byte, error) {
	encoded, err := encode(body)
	if err != nil {
		return nil, err
	}
	fields, err := split(encoded)
	if err != nil {
		return nil, err
	}
	if len(fields.ids)+len(fields.times) > 0 {
		return nil, errors.New(`its body has the key "i" or "c", which the client sets for each connection; leave it out, or rename that field`)
	}
	return bytes.Clone(encoded), nil
}

// readAlone reads one value by the envelope's rules, and takes no notice of the fields that are missing.
func readAlone(properties []envelope.Property, key byte, value cbor.RawMessage) (envelope.Message, error) {
	properties = append(properties, envelope.Property{Name: envelope.PropertyTenant, Value: "0"})
	return envelope.Read(properties, "", append([]byte{majorMap | 1, majorText | 1, key}, value...))
}

func chooseID(id envelope.ID, own []cbor.RawMessage) (envelope.ID, error) {
	for _, value := range own {
		read, err := readAlone(nil, 'i', value)
		switch {
		case read.ID.IsZero():
			return id, fmt.Errorf(`the body's "i" is reserved for the message ID: %w`, err)
		case !id.IsZero() && id != read.ID:
			return id, fmt.Errorf(`the message has the ID %s, and its body's "i" is %s; give the ID once, or rename that field`, id, read.ID)
		}
		id = read.ID
	}
	if !id.IsZero() {
		return id, nil
	}
	made, err := uuid.NewV7()
	return envelope.FromUUID(made), err
}

func chooseCreated(created time.Time, own []cbor.RawMessage) (time.Time, error) {
	for _, value := range own {
		read, err := readAlone([]envelope.Property{{Name: envelope.PropertyID, Value: "0"}}, 'c', value)
		if err != nil {
			return created, fmt.Errorf(`the body's "c" is reserved for the creation time: %w`, err)
		}
		bodyTime := time.Unix(0, read.CreatedNanos).UTC()
		if !created.IsZero() && !created.Equal(bodyTime) {
			return created, fmt.Errorf(`the message was created at %s, and its body's "c" is %s; give the time once, or rename that field`,
				created.UTC().Format(time.RFC3339Nano), bodyTime.Format(time.RFC3339Nano))
		}
		created = bodyTime
	}
	if created.IsZero() {
		return time.Now(), nil
	}
	return created, nil
}

var packers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// Gzip packs a payload.
func Gzip(payload []byte) ([]byte, error) {
	packer := packers.Get().(*gzip.Writer)
	defer packers.Put(packer)
	var out bytes.Buffer
	packer.Reset(&out)
	_, err := packer.Write(payload)
	err = errors.Join(err, packer.Close())
	return out.Bytes(), err
}
