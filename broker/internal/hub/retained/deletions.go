package retained

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	// DeletionLife is how long a deletion is remembered. A broker that is away for longer brings the value back.
	DeletionLife = 7 * 24 * time.Hour
	// maxDeletionBytes bounds them all. They count against no budget, since deleting has to make room.
	maxDeletionBytes = 32 << 20
	// warningPause keeps a client from filling the log.
	warningPause = time.Minute
)

// DeletionReader reads the deletions that earlier rounds have written.
type DeletionReader interface {
	DeletionAt(topic string) (*journal.Record, error)
	Deletions(from string, visit func(*journal.Record) bool) error
}

// deletions are the records of deleted messages. Without them, a broker that has missed a deletion would undo it.
type deletions struct {
	config   *MergerConfig
	check    func(error) bool
	changes  map[string]*journal.Record // nil is one that is forgotten
	count    int
	bytes    int64
	ofTenant map[string]share
	sweptTo  string
	warnedAt int64
}

// share is what one tenant has of the deletions.
type share struct {
	count int
	bytes int64
}

// openDeletions counts the journal's deletions. They are few enough for that, and so no saved total can be wrong.
func openDeletions(config *MergerConfig, check func(error) bool) *deletions {
	d := &deletions{config: config, check: check, changes: map[string]*journal.Record{}, ofTenant: map[string]share{}}
	check(config.Journal.Deletions("", func(r *journal.Record) bool {
		d.addToTotals(r, 1)
		return true
	}))
	return d
}

func (d *deletions) addToTotals(r *journal.Record, count int) {
	tenant := r.Publisher.Tenant
	d.count += count
	d.bytes += int64(count) * r.Size()
	own := d.ofTenant[tenant]
	own.count += count
	own.bytes += int64(count) * r.Size()
	d.ofTenant[tenant] = own
	if own.count == 0 {
		delete(d.ofTenant, tenant)
	}
}

func (d *deletions) at(topic string) *journal.Record {
	if r, changed := d.changes[topic]; changed || d.count == 0 {
		return r
	}
	r, err := d.config.Journal.DeletionAt(topic)
	d.check(err)
	return r
}

// remember records that the topic has had no message since r's stamp, if there is room for that.
func (d *deletions) remember(r *journal.Record, since int64) {
	d.forget(r.Topic)
	deletion := &journal.Record{Message: wire.Message{Topic: r.Topic, QoS: r.QoS, Retain: r.Retain}, Publisher: r.Publisher, Arrived: since}
	deletion.SetStamp(r.Stamp())
	switch {
	case d.isOver(deletion):
	case d.hasRoomFor(deletion):
		d.changes[r.Topic] = deletion
		d.addToTotals(deletion, 1)
	default:
		d.warn(r.Publisher.Tenant)
	}
}

func (d *deletions) warn(tenant string) {
	now := d.config.Now()
	if time.Duration(now-d.warnedAt).Abs() < warningPause {
		return
	}
	d.warnedAt = now
	d.config.Logger.Warn("a deleted retained value is not remembered, so a peer that misses the deletion brings it back; have the tenant delete fewer topics, or raise limits.retained and its quota.retained",
		"tenant", tenant, "deletions", d.ofTenant[tenant].count, "bytes", d.ofTenant[tenant].bytes)
}

// hasRoomFor lets a tenant have no more than is still free. So it takes at most half of what the others leave, however many they are.
func (d *deletions) hasRoomFor(r *journal.Record) bool {
	limit, quota := d.config.Limits(r.Publisher.Tenant)
	own := d.ofTenant[r.Publisher.Tenant]
	hasBytes := own.bytes+r.Size() <= maxDeletionBytes-d.bytes
	return hasBytes && (limit == 0 || own.count < limit-d.count) && (quota == 0 || own.count < quota)
}

func (d *deletions) forget(topic string) {
	if old := d.at(topic); old != nil {
		d.changes[topic] = nil
		d.addToTotals(old, -1)
	}
}

func (d *deletions) isOver(r *journal.Record) bool {
	return d.config.Now()-r.Arrived > int64(DeletionLife) || d.config.IsPurged(r)
}

// search returns the next deletions, and forgets those whose life is over.
func (d *deletions) search(from string) (page Page) {
	if d.count == 0 {
		return page
	}
	read := func(visit func(*journal.Record) bool) bool { return d.check(d.config.Journal.Deletions(from, visit)) }
	page = readPage(read, d.changes, "", from)
	page.Records = slices.DeleteFunc(page.Records, func(r *journal.Record) bool {
		isOver := d.isOver(r)
		if isOver {
			d.forget(r.Topic)
		}
		return isOver
	})
	return page
}

func (d *deletions) save(batch *journal.Batch) {
	for topic, r := range d.changes {
		if r != nil {
			batch.PutDeletion(r)
		} else {
			batch.ForgetDeletion(topic)
		}
	}
	clear(d.changes)
}
