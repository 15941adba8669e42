package events

import (
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/broker/internal/turns"
)

// Sender queues the events of one connection.
type Sender struct {
	queue *Queue
	lane  *turns.Queue[Event]
	owner turns.Owner
	conn  *hub.Conn
	// The queue's mutex guards these. batches counts those that it has queued. room is there while the
	// connection waits, and is closed when one of its batches is done.
	batches int
	room    chan struct{}
}

// NewSender gives ingest the urgent lane. Among many tenants, it would otherwise get too few turns to keep up with them.
func (q *Queue) NewSender(conn *hub.Conn, id rights.Identity) *Sender {
	s := &Sender{queue: q, lane: &q.normal, owner: turns.Owner{Tenant: id.Tenant, Name: id.Name}, conn: conn}
	if id.IsIngest() {
		s.lane = &q.urgent
	}
	return s
}

// Conn is the hub's side of the connection.
func (s *Sender) Conn() *hub.Conn { return s.conn }

// Tenant is whom the sender's events are work for.
func (s *Sender) Tenant() string { return s.owner.Tenant }

// Post queues a function behind the connection's packets. It never waits, so the caller has to bound how often it posts.
func (s *Sender) Post(run func(*hub.Hub)) { s.post(Event{From: s, Run: run}) }

// PostFirst is Post for a function that must not wait behind the connection's packets, or its tenant's.
func (s *Sender) PostFirst(run func(*hub.Hub)) { s.post(Event{From: s.queue.first, Run: run}) }

func (s *Sender) post(e Event) {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.queue.push(e)
}

// PostPackets waits until the connection may queue another batch, and takes it over.
func (s *Sender) PostPackets(batch *Batch) {
	for {
		room := s.postOrAskForRoom(batch)
		if room == nil {
			return
		}
		select {
		case <-room:
		case <-s.queue.stopped.Done():
			s.queue.drop(Event{From: s, Packets: batch})
			return
		}
	}
}

// PostIfRoom is PostPackets that never waits. If it returns false, the batch is still the caller's.
func (s *Sender) PostIfRoom(batch *Batch) (posted bool) { return s.postOrAskForRoom(batch) == nil }

// postOrAskForRoom returns nil if it has queued the batch.
func (s *Sender) postOrAskForRoom(batch *Batch) (room <-chan struct{}) {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	isCrowded := q.batches >= batchesInAll && s.lane == &q.normal
	if s.batches >= batchesPerSender || s.batches > 0 && isCrowded {
		if s.room == nil {
			s.room = make(chan struct{})
		}
		return s.room
	}
	s.batches++
	q.batches++
	q.push(Event{From: s, Packets: batch})
	return nil
}

// batchDone makes room for another batch. The caller holds the queue's mutex.
func (s *Sender) batchDone() {
	s.batches--
	s.queue.batches--
	if s.room != nil {
		close(s.room)
		s.room = nil
	}
}
