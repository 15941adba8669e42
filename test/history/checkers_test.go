package history

import (
	"errors"
	"testing"
	"time"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// soundRun has two devices that use the same ID, and a message that went to both brokers.
func soundRun() (sends []Send, stored Stored) {
	for i, identity := range []Identity{{"1", "7", "1/a/telemetry"}, {"1", "7", "1/b/telemetry"}, {"2", "8", "2/a/telemetry"}} {
		sends = append(sends, Send{Identity: identity, Payload: []byte{0xa0, byte(i)}, Outcome: Acknowledged})
		stored.Messages = append(stored.Messages, Document{identity, []byte{0xa0, byte(i)}, epoch.Add(time.Duration(i) * time.Second)})
	}
	return append(sends, sends[0]), stored
}

func TestEachCheckerFailsOnItsOwnFault(t *testing.T) {
	failure := func(send Send, reason string) []Failure {
		return []Failure{{Topic: send.Topic, Payload: send.Payload, Reason: reason}}
	}
	cases := []struct {
		name  string
		fault func([]Send, *Stored)
		want  string
	}{
		{"none", func([]Send, *Stored) {}, ""},
		{"a lost message", func(_ []Send, s *Stored) { s.Messages = s.Messages[:2] }, "NoAcknowledgedLoss "},
		{"a loss behind another device's ID", func(_ []Send, s *Stored) { s.Messages[1] = s.Messages[2]; s.Messages = s.Messages[:2] }, "NoAcknowledgedLoss "},
		{"a second document", func(_ []Send, s *Stored) { s.Messages = append(s.Messages, s.Messages[1]) }, "StoredOnce "},
		{"a changed bit", func(_ []Send, s *Stored) { s.Messages[1].Payload[1] ^= 0x10 }, "SameBytes "},
		{"another tenant", func(_ []Send, s *Stored) { s.Messages[2].Tenant = "1" }, "NoAcknowledgedLoss NothingInvented "},
		{"a batch left behind", func(_ []Send, s *Stored) { s.Batches = 1 }, "InboxEmpty "},
		{"a pause", func(_ []Send, s *Stored) { s.Messages[1].StoredAt, s.Messages[2].StoredAt = epoch, epoch }, "StoringResumes "},
		{"a failure with a reason", func(h []Send, s *Stored) { s.Messages, s.Failed = s.Messages[:2], failure(h[2], "bad_id") }, "NothingFailed "},
		{"a failure with none", func(h []Send, s *Stored) { s.Messages, s.Failed = s.Messages[:2], failure(h[2], "") }, "NoAcknowledgedLoss NothingFailed "},
		{"another message's failure", func(h []Send, s *Stored) { s.Messages, s.Failed = s.Messages[:2], failure(h[1], "bad_id") }, "NoAcknowledgedLoss NothingFailed "},
		{"a refused message is absent", func(h []Send, s *Stored) { h[2].Outcome, s.Messages = Refused, s.Messages[:2] }, "AllAcknowledged "},
		{"a message given up on is there", func(h []Send, _ *Stored) { h[2].Outcome = GivenUp }, "AllAcknowledged "},
		{"no acknowledgement at all", func(h []Send, _ *Stored) {
			for i := range h {
				h[i].Outcome = Pending
			}
		}, "SomethingAcknowledged AllAcknowledged "},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			sends, stored := soundRun()
			c.fault(sends, &stored)
			var got string
			for _, check := range append(Promise(), AllAcknowledged, StoringResumes(epoch, epoch.Add(3*time.Second), 2*time.Second)) {
				if v, ok := errors.AsType[*Violation](check(sends, stored)); ok {
					got += v.Checker + " "
				}
			}
			if got != c.want {
				t.Errorf("failed: %q, want %q", got, c.want)
			}
		})
	}
}

func TestLongestPauseCountsBothEnds(t *testing.T) {
	at := func(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }
	for _, c := range []struct{ from, until, want int }{{10, 16, 5}, {2, 12, 8}, {15, 40, 24}, {20, 30, 10}} {
		got := longestPause([]time.Time{at(16), at(10), at(15), at(0), at(50)}, at(c.from), at(c.until))
		if got != time.Duration(c.want)*time.Second {
			t.Errorf("from %d to %d: %s, want %d s", c.from, c.until, got, c.want)
		}
	}
}
