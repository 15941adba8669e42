package ingest

import (
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

func TestGrantFollowsConnack(t *testing.T) {
	silent := grantOf(&packets.Connack{Properties: &packets.Properties{}})
	if want := (grant{qos: 2, shared: true, expiry: time.Hour, keepAlive: 5 * time.Second}); silent != want {
		t.Errorf("a CONNACK without properties grants %+v", silent)
	}
	narrow := grantOf(&packets.Connack{SessionPresent: true, Properties: &packets.Properties{
		MaximumQOS: new(byte(1)), SharedSubAvailable: new(byte(0)), SessionExpiryInterval: new(uint32(60)), ServerKeepAlive: new(uint16(1)),
	}})
	if want := (grant{resumed: true, qos: 1, expiry: time.Minute, keepAlive: time.Second}); narrow != want {
		t.Errorf("a CONNACK with limits grants %+v", narrow)
	}
}

func TestPingsMeetTheBrokersKeepAliveAndOurs(t *testing.T) {
	const wanted = 2 * time.Second
	for keepAlive, want := range map[time.Duration]time.Duration{0: wanted, time.Second: time.Second / 2, time.Hour: wanted} {
		if got := (grant{keepAlive: keepAlive}).pingInterval(wanted); got != want {
			t.Errorf("a keep-alive of %s gives a ping every %s, want %s", keepAlive, got, want)
		}
	}
}
