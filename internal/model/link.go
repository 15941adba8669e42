package model

import (
	"math"
	"time"
)

// MaxClockDifference is how far two brokers' clocks may differ without a warning.
const MaxClockDifference = time.Second

// LinkPeer is a broker's link to one other broker.
type LinkPeer struct {
	Broker string `json:"broker"`
	Up     bool   `json:"up"`
	// Since is when the link came up or went down.
	Since time.Time `json:"since"`
	// Problem says why it is down.
	Problem string `json:"problem,omitempty"`
	// ClockAheadSeconds is how far the peer's clock was ahead of this broker's when last measured. It is negative if behind.
	ClockAheadSeconds float64 `json:"clockAheadSeconds"`
	// Filters counts the subscriptions that the peer has announced.
	Filters int `json:"filters"`
	// WantsAll is set while the peer has more subscriptions than it may announce, and so is sent every message.
	WantsAll bool `json:"wantsAll,omitempty"`
	// CatchingUp is set while the peer may lack some of this broker's retained values.
	CatchingUp bool `json:"catchingUp,omitempty"`
	// Forwarded, Received and Missed count messages since the broker's start. Missed are those that the ledger has for the peer.
	Forwarded uint64 `json:"forwarded"`
	Received  uint64 `json:"received"`
	Missed    uint64 `json:"missed"`
}

// ClocksDiffer reports whether the clocks are more than MaxClockDifference apart.
func (p LinkPeer) ClocksDiffer() bool {
	return math.Abs(p.ClockAheadSeconds) > MaxClockDifference.Seconds()
}
