package load

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// MaxPayloadBytes leaves room in a packet for the topic and the properties.
const MaxPayloadBytes = maxPacketBytes - 1<<10

// recentMessages is how far back a duplicate reaches.
const recentMessages = 1024

// burstSpan is how much of a schedule is due at once, so that a fast publisher does not take a write
// for each message.
const burstSpan = 20 * time.Millisecond

// Stream is what one publisher sends.
type Stream struct {
	Topic, Tenant string
	// Messages counts the duplicates too.
	Messages     int
	PayloadBytes int
	QoS          byte
	// InFlight counts a message until its flow is complete. The broker's Receive Maximum caps it.
	InFlight int
	IDs      IDKind
	// Seed decides the payloads' data.
	Seed uint64
	// Duplicates is the share of publishes that repeat a recent message, from 0 to below 1.
	Duplicates float64

	// With an Interval, publishes are due at Start and then at that distance, whatever the broker
	// does, and a message is created when it is due. Without, it is created when it can be sent.
	Start    time.Time
	Interval time.Duration
	// Phase, from 0 to below 1, shifts the schedule by that share of the time between two writes.
	Phase float64

	// Sending, if set, hears of each distinct message.
	Sending func(Message)
	// Acknowledged, if set, hears how long after it was due each publish got its PUBACK or PUBREC.
	Acknowledged func(time.Duration)
}

func (s Stream) check(maximumQoS byte) error {
	switch {
	case s.QoS > maximumQoS:
		return fmt.Errorf("the QoS is %d; with this broker, give from 0 to %d", s.QoS, maximumQoS)
	case s.PayloadBytes < s.IDs.MinBytes() || s.PayloadBytes > MaxPayloadBytes:
		return fmt.Errorf("the payload has %d bytes; give from %d to %d", s.PayloadBytes, s.IDs.MinBytes(), MaxPayloadBytes)
	case s.InFlight < 1 || s.InFlight > math.MaxUint16:
		return fmt.Errorf("%d messages may be in flight; allow from 1 to %d", s.InFlight, math.MaxUint16)
	}
	return nil
}

// source makes a stream's publishes in turn.
type source struct {
	Stream
	template       *template
	sent, distinct int
	recent         []Message
}

// due is when the next publish should leave.
func (s *source) due(now time.Time) time.Time {
	if s.Interval == 0 {
		return now
	}
	burst := max(int(burstSpan/s.Interval), 1)
	return s.Start.Add(time.Duration(s.sent/burst*burst)*s.Interval + time.Duration(s.Phase*float64(burst)*float64(s.Interval)))
}

func (s *source) next(due time.Time, packetID uint16) []byte {
	s.sent++
	if len(s.recent) > 0 && rand.Float64() < s.Duplicates {
		return s.template.fill(s.recent[rand.N(len(s.recent))], packetID)
	}
	m := s.template.newMessage(s.distinct, due)
	if len(s.recent) == recentMessages {
		s.recent[s.distinct%recentMessages] = m
	} else if s.Duplicates > 0 {
		s.recent = append(s.recent, m)
	}
	s.distinct++
	if s.Sending != nil {
		s.Sending(m)
	}
	return s.template.fill(m, packetID)
}
