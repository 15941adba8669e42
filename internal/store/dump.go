package store

import (
	"context"
	"io"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
)

// Dumper copies a store out and in, in parts of its database's own format. workDir is a folder for
// temporary files.
type Dumper interface {
	// Kind names the database. Only a store of the same kind loads a dump.
	Kind() string
	// Dump runs beside live traffic, and leaves out nothing that was in the store when it began.
	Dump(ctx context.Context, workDir string, add func(part string, fill func(io.Writer) (Tally, error)) error) error
	// Occupied reports whether there is anything that Load would replace or mix with.
	Occupied(ctx context.Context) (bool, error)
	// Load takes the parts in the order of the dump, before any call but Occupied. It destroys nothing:
	// setAside says where it has moved what was in the way. It keeps the purges of both the store and the
	// dump. If others can read the store during the load, it leaves out the messages that those purges or
	// the given ones cover. It always leaves out such commands and devices, and loads no command as pending:
	// see RecordRestored.
	Load(ctx context.Context, part string, from io.Reader, purges purge.Set) (setAside string, err error)
	// TryLoad loads a part into a scratch place, reads it back from there, and removes it.
	TryLoad(ctx context.Context, workDir string, from io.Reader) (Tally, error)
}

// The parts of a dump of MongoDB that have commands and devices. The colon keeps them apart from the part of a
// tenant whose own collection has one of those names.
const (
	CommandsPart = "holdfast:commands"
	DevicesPart  = "holdfast:devices"
)

// RestoredText is the text of RecordRestored.
func RestoredText(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

// Tally sums up a part of a dump.
type Tally struct {
	Count uint64 `json:"count"`
	// Digest does not depend on the order. It is zero where the part is restored byte for byte.
	Digest uint64 `json:"digest,omitempty,string"`
}
