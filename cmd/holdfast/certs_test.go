package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// signedIn is an MQTT connection, with the answer to its CONNECT.
type signedIn struct {
	t    *testing.T
	conn net.Conn
	code byte
}

// sensorTLS keeps sensor-1's files as they are now.
func (s site) sensorTLS() *tls.Config {
	s.t.Helper()
	secure, err := pki.ClientConfig(pki.FilesOf(s.path("pki"), pki.Identity{Name: "sensor-1", Tenant: "1"}))
	if err != nil {
		s.t.Fatal(err)
	}
	return secure
}

// signIn connects to the first broker for 0, and to the second for 1.
func (s site) signIn(broker int, secure *tls.Config, user, password string) signedIn {
	s.t.Helper()
	conn, err := tls.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", config.DefaultMQTTPort+s.offset+broker), secure)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	c := signedIn{t: s.t, conn: conn}
	_, _ = (&packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: rand.Text(), CleanStart: true, Properties: &packets.Properties{},
		Username: user, UsernameFlag: user != "", Password: []byte(password), PasswordFlag: user != "",
	}).WriteTo(conn)
	c.code = c.next().(*packets.Connack).ReasonCode
	return c
}

func (c signedIn) next() packets.Packet {
	c.t.Helper()
	_ = c.conn.SetDeadline(time.Now().Add(patience / 2))
	packet, err := packets.ReadPacket(c.conn)
	if err != nil {
		c.t.Fatal(err)
	}
	return packet.Content
}

func (c signedIn) isExpelled() {
	c.t.Helper()
	if end, ok := c.next().(*packets.Disconnect); !ok || end.ReasonCode != packets.DisconnectNotAuthorized {
		c.t.Errorf("got %v, want a DISCONNECT for lack of rights", end)
	}
}

func (c signedIn) isOpen() {
	c.t.Helper()
	_, _ = (&packets.Pingreq{}).WriteTo(c.conn)
	if _, ok := c.next().(*packets.Pingresp); !ok {
		c.t.Error("the connection has ended")
	}
}

func TestRevokeEndsEveryCertificateOfANameOnBothBrokers(t *testing.T) {
	s := newSite(t).initialized()
	running := s.up("--no-console")
	s.start("status").exits(0, "holdfast is ok")
	first := s.sensorTLS()
	s.ok("certs", "renew", "sensor-1", "--tenant", "1")
	renewed := s.sensorTLS()
	open := []signedIn{s.signIn(0, first, "", ""), s.signIn(1, renewed, "", "")}

	s.start("certs", "revoke", "sensor-l", "--tenant", "1").exits(exitUsage, "check the name")
	s.start("certs", "revoke", "admin", "--tenant", "system").exits(exitUsage, "--older")
	s.start("certs", "revoke", "sensor-1", "--tenant", "1").exits(0, "in force on [a, b]")
	for broker, c := range open {
		c.isExpelled()
		want(t, "the answer to a revoked certificate", s.signIn(1-broker, first, "", "").code, packets.ConnackNotAuthorized)
	}
	// A folder without the record learns it from the brokers.
	if err := os.Remove(s.path("access.jsonl")); err != nil {
		t.Fatal(err)
	}
	s.start("certs", "renew", "sensor-1", "--tenant", "1").exits(exitFailure, "was revoked")
	want(t, "revoked", column(s.rows("certs", "list", "--state", "revoked"), "name"), "sensor-1")
	s.ok("certs", "issue", "sensor-1", "--tenant", "1")
	want(t, "the answer to the next certificate", s.signIn(1, s.sensorTLS(), "", "").code, 0)

	former := s.container(keysOf("admin")...)
	s.ok("certs", "renew", "admin", "--tenant", "system", "--new-key")
	s.ok("certs", "revoke", "admin", "--tenant", "system", "--older")
	former.start("certs", "revoke", "sensor-1", "--tenant", "1", "--force").exits(exitFailure, "needs a valid certificate")
	s.start("status").exits(0, "holdfast is ok")
	running.stop()
}

func TestRevokeWhileBrokersAreDown(t *testing.T) {
	s := newSite(t).initialized()
	stolen := s.sensorTLS()
	s.start("certs", "revoke", "--cert", s.path("pki/1/sensor-1.pem")).exits(exitFailure, "no broker was reached", "is recorded", "warning: a renewal keeps the key")
	a := s.start("broker", "--name", "a").awaits("msg=ready")
	want(t, "a's answer", s.signIn(0, stolen, "", "").code, packets.ConnackNotAuthorized)
	s.until("reached no other broker", "status").exits(0, "degraded")
	s.start("certs", "revoke", "elsewhere", "--tenant", "1", "--force").exits(0, "warning: broker b was not reached", "in force on [a]")

	b := s.container(keysOf("broker-b")...).start("broker", "--name", "b").awaits("revoked elsewhere").awaits("msg=ready")
	want(t, "b's answer", s.signIn(1, stolen, "", "").code, packets.ConnackNotAuthorized)
	a.stop()
	b.stop()
}

func TestRevokeWarnsOfABrokerThatCannotSave(t *testing.T) {
	s := newSite(t).initialized()
	a := s.start("broker", "--name", "a").awaits("msg=ready")
	if err := os.Mkdir(s.path("journal/a/access.jsonl"), 0o700); err != nil {
		t.Fatal(err)
	}
	s.start("certs", "revoke", "sensor-1", "--tenant", "1").exits(0, "broker a has the change only in memory", "in force on [a]")
	a.stop()
}

func TestIssueInBulkFromARequestAndForAShortLife(t *testing.T) {
	s := newSite(t).initialized()
	s.withInput("a\nb\nc/d\n").start("certs", "issue", "--names", "-", "--tenant", "2").exits(exitUsage, "line 3")
	s.start("certs", "issue", "a", "--names", s.write("names.txt", "b\r\nc\r\n"), "--tenant", "2", "--lifetime", "9d").exits(0, "wrote 3")
	s.start("certs", "renew").exits(exitUsage, "--all")
	s.start("certs", "renew", "--within", "10d", "--lifetime", "1000w").exits(0, "wrote 3")
	s.start("certs", "renew", "--within", "10d").exits(0, "wrote 0")
	s.ok("certs", "issue", "watcher", "--tenant", "system", "--role", "viewer")

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	wishes := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "admin", Organization: []string{"system"}}, DNSNames: []string{"localhost"}}
	request, err := x509.CreateCertificateRequest(rand.Reader, wishes, key)
	if err != nil {
		t.Fatal(err)
	}
	s.start("certs", "issue", "pump", "--tenant", "3", "--csr", s.write("pump.csr", string(request))).exits(0, "with its holder")
	id := pki.Identity{Name: "pump", Tenant: "3", Role: "device"}
	if got := pki.Describe(pki.FilesOf(s.path("pki"), id)); got.Identity != id || len(got.Hosts) > 0 || !pki.Certifies(got.Leaf, key.Public()) {
		t.Errorf("got %+v, want only the request's key", got)
	}
}

func TestRotatingTheCAEndsNoConnectionThatMovedOn(t *testing.T) {
	s := newSite(t)
	s.initialized()
	worker := s.start("ingest", "--name", "1")
	a, b := s.start("broker", "--name", "a").awaits("msg=ready"), s.start("broker", "--name", "b").awaits("msg=ready")
	// Until the rotation has started, this worker has never seen the new CA.
	worker.awaits("msg=ready")
	dedupe, heartbeat := s.start("dedupe", "--name", "1"), s.start("heartbeat", "--name", "1")
	left := s.signIn(0, s.sensorTLS(), "", "")

	s.ok("certs", "rotate", "start")
	s.ok("reload")
	s.ok("certs", "rotate", "switch")
	s.start("certs", "rotate", "finish").exits(exitFailure, "still from the old CA")
	s.ok("certs", "renew", "--all")
	moved := s.signIn(0, s.sensorTLS(), "", "")
	left.isOpen()
	s.ok("certs", "rotate", "finish")
	s.ok("reload")
	left.isExpelled()
	moved.isOpen()

	b.stop()
	b = s.start("broker", "--name", "b").awaits("msg=ready")
	for _, broker := range []string{"a", "b"} {
		s.until(strings.TrimSpace(s.ok("pub", "{}", "--broker", broker)), "messages")
	}
	s.until("holdfast is ok", "status")
	for _, role := range []*child{worker, dedupe, heartbeat, a, b} {
		role.stop()
	}
}
