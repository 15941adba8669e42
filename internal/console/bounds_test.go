package console

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func TestWhichLinksWork(t *testing.T) {
	start := time.Now()
	now, l := start.Add(2*linkLife), newLinks(config.Dir(t.TempDir()), start)
	made := func(at time.Time) string { return tokenOf(linkPath(l.key(), at)) }
	fresh := made(now)
	for name, token := range map[string]string{
		"too old": made(now.Add(-linkLife - time.Second)), "from the future": made(now.Add(linkLife)),
		"another key": tokenOf(linkPath(nil, now)), "cut": fresh[:24], "empty": "", "altered": fresh[:13] + strings.Repeat("A", 6) + fresh[19:],
	} {
		if l.redeem(token, now) == nil {
			t.Errorf("%s: it worked", name)
		}
	}
	if l.redeem(made(start.Add(-time.Second)), start) == nil {
		t.Error("a link from before the start worked, and may have been used then")
	}
	token := fresh
	for range 2 * maxUsedLinks {
		if err := l.redeem(token, now); err != nil {
			t.Fatal(err)
		}
		now = now.Add(time.Millisecond)
		token = made(now)
	}
	if l.redeem(fresh, now) == nil || len(l.used) > maxUsedLinks {
		t.Errorf("a forgotten link worked again, or %d are remembered", len(l.used))
	}
}

func TestSessionsAreBoundedAndExpire(t *testing.T) {
	s, now := newSessions(), time.Now()
	isOpen := func(secret string, at time.Time) bool {
		_, open := s.find(secret, at)
		return open
	}
	s.start("first", user{name: "ann", changedAt: now}, now)
	for i := range 3 * maxUserSessions {
		s.start(fmt.Sprint(i), user{name: "bob"}, now.Add(time.Duration(i+1)))
	}
	if len(s.open) != 1+maxUserSessions || !isOpen("first", now) || isOpen("0", now) || isOpen("first", now.Add(sessionLife)) {
		t.Errorf("%d sessions, or the wrong ones", len(s.open))
	}
	for i := range maxSessions {
		s.start(fmt.Sprint("user", i), user{name: fmt.Sprint(i)}, now.Add(time.Minute))
	}
	if len(s.open) != maxSessions || isOpen("first", now) {
		t.Errorf("%d sessions, or the wrong ones", len(s.open))
	}
}

func TestGuessingIsLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// guesses counts the wrong passwords that are looked at, of many.
		guesses := func(a *attempts, address, name func(int) string) (n int) {
			for i := range 200 {
				_ = a.try(t.Context(), address(i), name(i), func() error { n++; return errBadLogin })
			}
			return n
		}
		oneNetwork := func(i int) string { return fmt.Sprintf("[2001:db8::%x]:1", i) }
		manyHosts := func(i int) string { return fmt.Sprintf("192.0.2.%d:1", i) }
		ann, manyNames := func(int) string { return "ann" }, func(i int) string { return fmt.Sprint(i) }
		if n := guesses(newAttempts(), manyHosts, ann); n != nameBurst {
			t.Errorf("one name had %d guesses", n)
		}
		a := newAttempts()
		if n := guesses(a, oneNetwork, manyNames); n != addressBurst {
			t.Errorf("one network had %d guesses", n)
		}
		right := func() error { return nil }
		if err := a.try(t.Context(), oneNetwork(0), "ann", right); !errors.Is(err, errTooManyAttempts) {
			t.Errorf("a right guess got %v", err)
		}
		time.Sleep(addressInterval + time.Second)
		for range 2 * addressBurst {
			if err := a.try(t.Context(), oneNetwork(0), "ann", right); err != nil {
				t.Fatalf("after the wait: %v", err)
			}
		}
	})
}

func TestExpiredCredentialIsRefused(t *testing.T) {
	c := access.Credential{UserName: "ann", Tenant: "system", Role: "admin", Kind: access.SCRAMSHA256, Expires: time.Now().Add(-time.Second)}
	if err := errors.Join(c.SetPassword("pw"), admit(c, "pw")); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("got %v", err)
	}
}
