package dispatch

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const renewalsPerTerm = 4

// leaseRecord is all that the workers agree on. Each replaces it in turn, if no other has meanwhile.
type leaseRecord struct {
	// Workers has when each one's leases end, by the database's clock.
	Workers    map[string]time.Time       `json:"workers"`
	Partitions [handover.Partitions]lease `json:"partitions"`
}

type lease struct {
	Worker string `json:"worker,omitempty"`
	Term   uint64 `json:"term"`
}

// share has a worker give up what is beyond its fair share, and take what is free up to that.
func (r *leaseRecord) share(worker string, now time.Time) (terms handover.Terms) {
	maps.DeleteFunc(r.Workers, func(_ string, ends time.Time) bool { return ends.Before(now) })
	room := (handover.Partitions + len(r.Workers) - 1) / len(r.Workers)
	for i := range r.Partitions {
		switch p := &r.Partitions[i]; {
		case p.Worker != worker:
		case room > 0:
			terms[i] = p.Term
			room--
		default:
			p.Worker = ""
		}
	}
	for i := range r.Partitions {
		p := &r.Partitions[i]
		if _, held := r.Workers[p.Worker]; held || room == 0 {
			continue
		}
		// The time keeps terms rising also when the record has been lost.
		*p = lease{worker, max(p.Term+1, uint64(now.UnixMicro()))}
		terms[i] = p.Term
		room--
	}
	return terms
}

type leaseStore interface {
	command.RecordStore
	Now(ctx context.Context) (time.Time, error)
}

// leases are one worker's partitions.
type leases struct {
	store  leaseStore
	worker string
	term   time.Duration

	mutex sync.Mutex
	terms handover.Terms
	ends  time.Time
}

func newLeases(s leaseStore, name string, term time.Duration) *leases {
	return &leases{store: s, worker: name + "/" + rand.Text(), term: term}
}

// current has no partition once the last renewal has run out.
func (l *leases) current() handover.Terms {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if time.Now().After(l.ends) {
		return handover.Terms{}
	}
	return l.terms
}

// leads reports whether this is the one worker that does what belongs to no device.
func (l *leases) leads() bool { return l.current()[0] != 0 }

func (l *leases) set(terms handover.Terms, ends time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.terms, l.ends = terms, ends
}

func (l *leases) renew(ctx context.Context) error {
	ends := time.Now().Add(l.term)
	var terms handover.Terms
	err := l.change(ctx, func(r *leaseRecord, now time.Time) {
		r.Workers[l.worker] = now.Add(l.term)
		terms = r.share(l.worker, now)
		l.giveUpAllBut(terms)
	})
	if err == nil {
		l.set(terms, ends)
	}
	return err
}

// giveUpAllBut comes before the write that lets others have a partition, since that write may succeed unseen.
func (l *leases) giveUpAllBut(kept handover.Terms) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for i := range l.terms {
		if l.terms[i] != kept[i] {
			l.terms[i] = 0
		}
	}
}

func (l *leases) release(ctx context.Context) error {
	l.set(handover.Terms{}, time.Time{})
	return l.change(ctx, func(r *leaseRecord, _ time.Time) { delete(r.Workers, l.worker) })
}

func (l *leases) change(ctx context.Context, alter func(r *leaseRecord, now time.Time)) error {
	const attempts = 20
	for range attempts {
		revision, text, err := l.store.CommandRecord(ctx, store.RecordLeases)
		if err != nil {
			return err
		}
		now, err := l.store.Now(ctx)
		if err != nil {
			return err
		}
		// A record that cannot be read is begun anew. The commands' own revisions keep two workers apart meanwhile.
		var record leaseRecord
		if json.Unmarshal([]byte(text), &record) != nil || record.Workers == nil {
			record = leaseRecord{Workers: map[string]time.Time{}}
		}
		alter(&record, now)
		encoded, err := json.Marshal(&record)
		if err != nil {
			return err
		}
		if saved, err := l.store.SaveCommandRecord(ctx, store.RecordLeases, revision, string(encoded)); saved || err != nil {
			return err
		}
	}
	return errors.New("other dispatch workers keep changing the leases; run fewer of them")
}
