package broker

import (
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFullLobbyMakesRoomForOtherAddresses(t *testing.T) {
	l := newLobby(maxGuests)
	var evicted int
	enter := func(address string) error {
		_, err := l.enter(netip.MustParseAddr(address), func() { evicted++ })
		return err
	}
	for range maxGuests {
		if err := enter("2001:db8::1"); err != nil {
			t.Fatal(err)
		}
	}
	if err := enter("2001:db8::2"); !errors.Is(err, errLobbyFull) {
		t.Errorf("one more from the same network: %v", err)
	}
	if err := enter("192.0.2.1"); err != nil || evicted != 1 || l.guests.Len() != maxGuests {
		t.Errorf("one from elsewhere: %v, with %d evicted and %d inside", err, evicted, l.guests.Len())
	}
}

func TestAddressesTakeTurnsAtTheConnectionRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLobby(maxGuests)
		wait := func(address string) error {
			g, _ := l.enter(netip.MustParseAddr(address), nil)
			defer l.leave(g)
			return l.await(t.Context(), g, 10)
		}
		flood := make(chan error)
		for range 1000 {
			go func() { flood <- wait("192.0.2.1") }()
		}
		synctest.Wait()
		began := time.Now()
		if err := wait("192.0.2.2"); err != nil || time.Since(began) > 200*time.Millisecond {
			t.Errorf("beside a flood, a connection waited %s: %v", time.Since(began), err)
		}
		var passed int
		for range 1000 {
			if <-flood == nil {
				passed++
			}
		}
		if passed < 295 || passed > 301 || time.Since(began) > maxWait || len(l.parties) > 0 {
			t.Errorf("%d of the flood passed in %s, and %d addresses are left", passed, time.Since(began), len(l.parties))
		}
	})
}
