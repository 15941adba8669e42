package ingest

import (
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// A grant is what a broker's CONNACK allows.
type grant struct {
	resumed bool
	qos     byte
	shared  bool
	expiry  time.Duration
	// keepAlive is zero if the broker wants none.
	keepAlive time.Duration
}

func grantOf(connack *packets.Connack) grant {
	p := connack.Properties
	return grant{
		resumed:   connack.SessionPresent,
		qos:       min(valueOr(p.MaximumQOS, 2), 2),
		shared:    valueOr(p.SharedSubAvailable, 1) == 1,
		expiry:    time.Duration(valueOr(p.SessionExpiryInterval, sessionExpiry)) * time.Second,
		keepAlive: time.Duration(valueOr(p.ServerKeepAlive, keepAlive)) * time.Second,
	}
}

// pingInterval is never longer than wanted, because pings are also how ingest notices a cut link.
func (g grant) pingInterval(wanted time.Duration) time.Duration {
	if g.keepAlive == 0 {
		return wanted
	}
	return min(wanted, g.keepAlive/2)
}

func valueOr[T byte | uint16 | uint32](value *T, absent T) T {
	if value == nil {
		return absent
	}
	return *value
}
