package broker_test

import (
	"crypto/tls"
	"io"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const sha256Mechanism = "SCRAM-SHA-256"

func startWithSCRAM(t *testing.T) (loginSite, presented) {
	t.Parallel()
	s := startLogins(t, config.Auth{}, config.AuthSCRAM)
	s.addUser("u", access.SCRAMSHA256)
	return s, presented{user: "u", password: rightPassword, mechanism: sha256Mechanism}
}

func (s loginSite) beginExchange(mechanism, first string) *rawClient {
	c, request := dial(s.t, s.Addr(), &tls.Config{RootCAs: s.roots}), connectPacket("c")
	request.Properties.AuthMethod, request.Properties.AuthData = mechanism, []byte(first)
	c.send(request)
	return c
}

// MQTT-4.12.1-1, MQTT-4.12.1-2
func TestReauthentication(t *testing.T) {
	s, user := startWithSCRAM(t)
	s.addUser("other", access.SCRAMSHA256)
	again := func(a attempt, as presented) func([]byte) bool {
		conversation := startSCRAM(t, as)
		a.send(authPacket(0x19, sha256Mechanism, scramStep(t, conversation, nil)))
		challenge := expect[*packets.Auth](a.rawClient)
		if reason := a.publish("7/u/telemetry", "meanwhile"); reason != 0 || challenge.ReasonCode != 0x18 {
			t.Fatalf("got %v, and 0x%02X for a publish", challenge, reason)
		}
		a.send(authPacket(0x18, sha256Mechanism, scramStep(t, conversation, challenge.Properties.AuthData)))
		return func(proof []byte) bool { scramStep(t, conversation, proof); return conversation.Valid() }
	}
	open := s.try(user).is("7 u device device")
	for range 2 {
		proves := again(open, user)
		if last := expect[*packets.Auth](open.rawClient); last.ReasonCode != 0 || !proves(last.Properties.AuthData) {
			t.Fatalf("got %v", last)
		}
	}
	again(open, withWrongPassword(user))
	open.ends("is wrong")

	open = s.try(user)
	again(open, presented{user: "other", password: rightPassword})
	open.ends("another identity")

	for _, stray := range []*packets.Auth{authPacket(0x18, sha256Mechanism, nil), authPacket(0x19, "SCRAM-SHA-512", nil)} {
		open = s.try(user)
		open.send(stray)
		open.expectDisconnect(0x82)
		_ = open.conn.Close()
	}
}

func TestSCRAMDoesNotGiveAnUnknownUserAway(t *testing.T) {
	s, user := startWithSCRAM(t)
	factorsOf := func(name string) string {
		c := s.beginExchange(sha256Mechanism, "n,,n="+name+",r=nonce")
		defer func() { _ = c.conn.Close() }()
		_, factors, _ := strings.Cut(string(expect[*packets.Auth](c).Properties.AuthData), ",s=")
		return factors
	}
	known, unknown := factorsOf("u"), factorsOf("nobody")
	s.addUser("newer", access.SCRAMSHA256)
	s.Restart(nil)
	if len(unknown) != len(known) || !strings.HasSuffix(unknown, known[strings.Index(known, ",i="):]) || unknown != factorsOf("nobody") || unknown == factorsOf("no one") {
		t.Errorf("a known user gets %s, and an unknown one %s, then %s", known, unknown, factorsOf("nobody"))
	}
	user.user = "nobody"
	s.try(user).refused("no credential")
}

// MQTT-3.1.2-30, MQTT-4.12.0-1, MQTT-4.12.0-3
func TestAnExchangeThatGoesAstrayEnds(t *testing.T) {
	s, _ := startWithSCRAM(t)
	const first = "n,,n=u,r=nonce"
	for name, c := range map[string]struct {
		mechanism, first string
		then             []io.WriterTo
		want             byte
	}{
		"another mechanism":                {"SCRAM-SHA-1", first, nil, 0x8C},
		"a password in place of a message": {sha256Mechanism, "n,,hunter2,r=x", nil, 0x87},
		"a huge message":                   {sha256Mechanism, first + strings.Repeat("x", 5000), nil, 0x87},
		"a publish":                        {sha256Mechanism, first, []io.WriterTo{publishPacket("7/u/telemetry", 0, 0, nil)}, 0x82},
		"re-authentication too early":      {sha256Mechanism, first, []io.WriterTo{authPacket(0x19, sha256Mechanism, nil)}, 0x82},
		"nothing, again and again":         {sha256Mechanism, "", []io.WriterTo{authPacket(0x18, sha256Mechanism, nil)}, 0x87},
		"the first message, again and again": {sha256Mechanism, "", []io.WriterTo{
			authPacket(0x18, sha256Mechanism, []byte(first)), authPacket(0x18, sha256Mechanism, []byte(first)),
		}, 0x87},
	} {
		client := s.beginExchange(c.mechanism, c.first)
		for _, packet := range c.then {
			expect[*packets.Auth](client)
			client.send(packet)
		}
		if got := expect[*packets.Connack](client); got.ReasonCode != c.want {
			t.Errorf("%s: got %v", name, got)
		}
		client.expectEnd()
		_ = client.conn.Close()
	}
	if strings.Contains(s.Logs(), "hunter2") || s.Status().Sessions != 0 {
		t.Error("the log has a secret, or there is a session")
	}
}
