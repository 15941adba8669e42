package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
)

// Purger keeps the record of purges, and deletes what they cover. The zero Place means failed.
type Purger interface {
	// Purges returns the durable record as it is now.
	Purges(ctx context.Context) (purge.Set, error)
	// AddPurges merges purges into the record, and returns nil once that is durable.
	AddPurges(ctx context.Context, purges ...purge.Purge) error
	// Subjects visits a tenant's documents in a place, or all entries of failed or of Dismissed. Visit may call Remove.
	Subjects(ctx context.Context, place Place, tenant string, visit func(Key, purge.Subject) error) error
	// Remove deletes documents durably, and counts those that were there.
	Remove(ctx context.Context, place Place, keys []Key) (int, error)
	// DropBatch deletes a batch from the inbox, unless a worker holds it.
	DropBatch(ctx context.Context, id BatchID) (dropped bool, err error)
}

// PurgeBackend is what a PurgeRecord needs of a database. A revision is random, so that a restored
// database never repeats one, and is empty before the first purge.
type PurgeBackend interface {
	// LoadPurges leaves out the list, which is JSON, if the revision is the known one.
	LoadPurges(ctx context.Context, known string) (revision, list string, err error)
	// SavePurges returns false if the revision is no longer the old one.
	SavePurges(ctx context.Context, old, revision, list string) (saved bool, err error)
}

// PurgeRecord reads the list again only when it has changed. A Store embeds it.
type PurgeRecord struct {
	backend PurgeBackend
	latest  atomic.Pointer[purgeView]
}

type purgeView struct {
	revision string
	set      purge.Set
}

// NewPurgeRecord returns a database's record.
func NewPurgeRecord(backend PurgeBackend) *PurgeRecord {
	r := &PurgeRecord{backend: backend}
	r.latest.Store(&purgeView{})
	return r
}

// Purges implements Purger.
func (r *PurgeRecord) Purges(ctx context.Context) (purge.Set, error) {
	v, err := r.read(ctx)
	return v.set, err
}

func (r *PurgeRecord) read(ctx context.Context) (purgeView, error) {
	known := *r.latest.Load()
	revision, text, err := r.backend.LoadPurges(ctx, known.revision)
	if err != nil || revision == known.revision {
		return known, err
	}
	v := purgeView{revision: revision}
	if revision != "" {
		var list []purge.Purge
		err = json.Unmarshal([]byte(text), &list)
		if err == nil {
			v.set, err = v.set.With(list...)
		}
	}
	if err != nil {
		return v, Permanent(fmt.Errorf("the store's record of purges is not as Holdfast wrote it; restore it from a backup: %w", err))
	}
	r.latest.Store(&v)
	return v, nil
}

// AddPurges implements Purger.
func (r *PurgeRecord) AddPurges(ctx context.Context, purges ...purge.Purge) error {
	const attempts = 100
	for range attempts {
		v, err := r.read(ctx)
		if err != nil || len(v.set.Lacks(purges...)) == 0 {
			return err
		}
		union, err := v.set.With(purges...)
		if err != nil {
			return Permanent(err)
		}
		list, err := json.Marshal(union.List())
		if err != nil {
			return Permanent(err)
		}
		if saved, err := r.backend.SavePurges(ctx, v.revision, rand.Text(), string(list)); saved || err != nil {
			return err
		}
	}
	return errors.New("other processes keep changing the record of purges; try again")
}

// Subject describes the message for a purge, given the tenant that was read from it.
func (a *Arrival) Subject(tenant string) purge.Subject {
	return purge.Subject{Tenant: tenant, Client: a.Client, Topic: a.Topic, Arrived: a.ReceivedAt}
}
