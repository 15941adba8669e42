package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// position is how far the reader has come. Its file holds Extended JSON.
type position struct {
	Version int      `bson:"version"`
	Token   bson.Raw `bson:"token,omitempty"`
	// StoredAt is that of the last message handled, for when the token is of no use.
	StoredAt time.Time `bson:"storedAt"`

	file string
}

func loadPosition(file string) (*position, error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return &position{Version: 1, StoredAt: time.Unix(0, 0), file: file}, nil
	} else if err != nil {
		return nil, err
	}
	at := &position{file: file}
	if bson.UnmarshalExtJSON(text, false, at) != nil || at.Version != 1 || at.StoredAt.IsZero() {
		return nil, fmt.Errorf("%s holds no position of version 1; delete it to read every message again", file)
	}
	return at, nil
}

// save leaves the old position or the new one after a crash, and never half of one.
func (at *position) save() error {
	text, err := bson.MarshalExtJSON(at, false, false)
	if err != nil {
		return err
	}
	next, err := os.Create(at.file + ".new")
	if err != nil {
		return err
	}
	_, err = next.Write(text)
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), at.file)
}
