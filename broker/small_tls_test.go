package broker_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// recordMeter is a client's socket under TLS 1.2 with AES-GCM, which measures the records that arrive.
type recordMeter struct {
	net.Conn
	mutex    sync.Mutex
	received []byte
}

func (m *recordMeter) Read(buffer []byte) (int, error) {
	n, err := m.Conn.Read(buffer)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.received = append(m.received, buffer[:n]...)
	return n, err
}

func (m *recordMeter) largestContent() (largest int) {
	const header, applicationData, nonceAndTag = 5, 23, 8 + 16
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for rest := m.received; len(rest) >= header; {
		length := int(binary.BigEndian.Uint16(rest[3:]))
		if rest[0] == applicationData {
			largest = max(largest, length-nonceAndTag)
		}
		rest = rest[min(header+length, len(rest)):]
	}
	return largest
}

func only(settings *tls.Config, suite uint16) *tls.Config {
	settings = settings.Clone()
	settings.ServerName, settings.MaxVersion, settings.CipherSuites = "localhost", tls.VersionTLS12, []uint16{suite}
	return settings
}

func TestOnlyAnApplicationGetsLargeRecords(t *testing.T) {
	web := brokertest.FreeAddress(t)
	s := start(t, func(o *broker.Options) {
		o.Listeners["web"] = config.Listener{Address: web, Protocol: config.ProtocolWebSocket, TLS: config.TLSMutual}
	})
	sender := s.application("sender")
	payload := strings.Repeat("0123456", 5000)
	for _, address := range []string{s.Addr(), web} {
		for role, wantsSmall := range map[string]bool{"device": true, "application": false} {
			socket, err := net.Dial("tcp", address)
			must(t, err)
			meter := &recordMeter{Conn: socket}
			var stream net.Conn = tls.Client(meter, only(s.authority.Client(t, "7", role, role), tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256))
			if address == web {
				stream = webSocketOver(t, stream)
			}
			topic := "7/" + role + "/commands"
			c := over(t, stream).connect(connectPacket(address)).subscribe(topic, 0)
			sender.publish(topic, payload)
			if got := expect[*packets.Publish](c); string(got.Payload) != payload {
				t.Errorf("%s at %s: the payload has changed", role, address)
			}
			if largest := meter.largestContent(); largest < 512 || (largest == 512) != wantsSmall {
				t.Errorf("%s at %s: the largest record has %d bytes", role, address, largest)
			}
			_ = socket.Close()
		}
	}
}

func webSocketOver(t *testing.T, secure net.Conn) net.Conn {
	transport := &http.Transport{DialTLSContext: func(context.Context, string, string) (net.Conn, error) { return secure, nil }}
	options := &websocket.DialOptions{Subprotocols: []string{"mqtt"}, HTTPClient: &http.Client{Transport: transport}}
	frames, _, err := websocket.Dial(t.Context(), "wss://localhost/mqtt", options) //nolint:bodyclose // Dial closes it
	must(t, err)
	return websocket.NetConn(t.Context(), frames, websocket.MessageBinary)
}

func TestWithNoSuiteInCommonTheLogNamesThoseOfferedAndTheCure(t *testing.T) {
	s := start(t, nil)
	for suite, cure := range map[uint16]string{
		tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256: "the client can use only an RSA certificate",
		tls.TLS_RSA_WITH_AES_128_CBC_SHA:          "turn on TLS 1.3",
	} {
		if conn, err := tls.Dial("tcp", s.Addr(), only(s.authority.Device(t, "7", "modem"), suite)); err == nil {
			_ = conn.Close()
			t.Fatal("the handshake has succeeded")
		}
		line := "the client offered [" + tls.CipherSuiteName(suite) + "]; " + cure
		testenv.Eventually(t, line, func() bool { return strings.Contains(s.Logs(), line) })
	}
}

func TestAListenerSetsTheTimeBeforeConnect(t *testing.T) {
	hasty := brokertest.FreeAddress(t)
	s := start(t, func(o *broker.Options) {
		o.Listeners["hasty"] = config.Listener{Address: hasty, TLS: config.TLSMutual, ConnectTimeout: 100 * time.Millisecond}
	})
	patient := s.dial("slow")
	dial(t, hasty, nil).expectEnd()
	const line = "did not sign in within 100ms, which is the listener's connect_timeout"
	testenv.Eventually(t, line, func() bool { return strings.Contains(s.Logs(), line) })
	patient.connect(connectPacket("slow"))
}
