package hub

import "github.com/holdfast-mqtt/holdfast/broker/internal/hub/memory"

// What each thing takes in memory beside its text. TestTheAccountsAgreeWithTheHeap checks the hub's own.
const (
	sessionBytes      = 1100
	subscriptionBytes = 220
	// membershipBytes is a shared subscription's part of its group, which at worst has no other member.
	membershipBytes = 700
	consumerBytes   = 350
	packetIDBytes   = 64
	willBytes       = 150
	// queuedRecordBytes is for each record of a queue that is in memory.
	queuedRecordBytes = 150
	// connectionBytes is for the TLS state and the buffers of a connection, and for a goroutine while it has one.
	connectionBytes = 24 << 10
	// httpBytes is what an HTTP connection takes beyond that, since it keeps its goroutines and buffers.
	httpBytes = 24 << 10
)

// A name that may hold no more memory still gets this much for each session's messages, so that they keep moving.
const (
	leastBufferBytes = 16 << 10
	leastPacketIDs   = 64
)

// footprints keeps each session's part of the memory budget up to date. It measures a session as a whole and
// charges the difference, so nothing can stay charged after the session has ended.
type footprints struct {
	budget *memory.Budget
	// draining are the sessions whose sockets have much to write. That shrinks without an event.
	draining map[*session]struct{}
}

// update charges the session's name for what the session holds now.
func (f *footprints) update(s *session) {
	now := s.footprint()
	if now == s.charged {
		return
	}
	if s.holder == nil {
		s.holder = f.budget.Holder(s.key.Tenant, s.key.Name)
	}
	s.holder.Change(s.charged, now)
	s.charged = now
	if s.conn != nil && s.conn.backlog() > leastBufferBytes {
		f.draining[s] = struct{}{}
	}
}

func (f *footprints) updateDraining() {
	for s := range f.draining {
		f.update(s)
		if s.conn == nil || s.conn.backlog() <= leastBufferBytes {
			delete(f.draining, s)
		}
	}
}

func (s *session) footprint() (used memory.Usage) {
	if s.ended {
		return used
	}
	used.State = int64(sessionBytes + len(s.key.ClientID) + s.filterBytes +
		len(s.subscriptions)*subscriptionBytes + len(s.memberships)*membershipBytes +
		len(s.consumers)*consumerBytes + (s.held.Len()+s.flows.Len())*packetIDBytes)
	if s.will != nil {
		used.State += willBytes + willSize(s.will)
	}
	if queue := s.queue(); queue != nil && !s.durable {
		used.State += queue.cursor.Log.Bytes() + int64(queue.cursor.Log.Len())*queuedRecordBytes
	}
	if c := s.conn; c != nil {
		used.Connections = int64(connectionBytes + c.inputBytes)
		if c.http != nil {
			used.Connections += httpBytes
		}
		// A buffer that grows by doubling may be half empty.
		used.State += int64(2*max(c.backlog()-leastBufferBytes, 0) + c.aliasBytes + len(c.waiting)*packetIDBytes)
	}
	return used
}

// isShortOfMemory reports whether the session has to make do with the least buffers.
func (s *session) isShortOfMemory() bool { return s.holder != nil && s.holder.IsOver(memory.Existing) }
