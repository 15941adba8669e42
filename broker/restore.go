package broker

import (
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"path/filepath"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
)

// Folders works on the folders of brokers that are not running.
type Folders struct{}

// Format is the newest format of a journal that this release reads.
func (Folders) Format() int { return journal.FormatVersion }

// AccessFile is where a broker keeps its revocations and credentials.
func (Folders) AccessFile(dir string) string { return filepath.Join(dir, accessFile) }

// Import makes a journal of a checkpoint in dir, which must be empty, and counts the records that
// it can read there. The journal has no sessions. After an error the folder is of no use.
func (Folders) Import(dir string, checkpoint io.Reader) (records uint64, err error) {
	made, err := journal.Open(dir, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		return 0, err
	}
	records, err = made.Import(checkpoint, rand.Uint64)
	return records, errors.Join(err, made.Close())
}
