//go:build long && unix

package interop

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/setup"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// smallSite is a broker with the certificates that init makes, for the C programs in testdata.
type smallSite struct {
	*testing.T
	broker *brokertest.Broker
	ca     *pki.Authority
}

// newSmallSite runs init in dir, which may have a CA already.
func newSmallSite(t *testing.T, dir config.Dir, request setup.Request, adjust func(*broker.Options)) *smallSite {
	request.Source.Dir = dir
	_, err := setup.Ensure(request)
	must(t, err)
	s := &smallSite{T: t}
	s.ca, err = pki.OpenAuthority(dir.PKI())
	must(t, err)
	files := pki.FilesOf(dir.PKI(), pki.Broker("a"))
	s.broker = brokertest.Start(t, brokertest.NewAuthority(t), func(o *broker.Options) {
		o.CAFile = files.CA
		o.TLS, err = pki.BrokerConfig(files, config.DefaultHosts(), slog.New(slog.DiscardHandler))
		must(t, err)
		if adjust != nil {
			adjust(o)
		}
	})
	return s
}

func (s *smallSite) issue(name, role string) pki.Files {
	files, err := s.ca.Issue(pki.Identity{Tenant: "7", Name: name, Role: role})
	must(s, err)
	return files
}

func (s *smallSite) tlsOf(files pki.Files) *tls.Config {
	settings, err := pki.ClientConfig(files)
	must(s, err)
	return settings
}

func (s *smallSite) dial(files pki.Files) *tls.Conn {
	conn, err := tls.Dial("tcp", s.broker.Addr(), s.tlsOf(files))
	must(s, err)
	s.Cleanup(func() { _ = conn.Close() })
	must(s, conn.SetDeadline(time.Now().Add(waitLimit)))
	return conn
}

func (s *smallSite) exchange(conn net.Conn, request packets.Packet, answer byte) {
	_, err := request.WriteTo(conn)
	must(s, err)
	got, err := packets.ReadPacket(conn)
	must(s, err)
	equal(s, "the answer's type", got.Type, answer)
}

// queue leaves commands of these sizes in the session of a device that is away, and returns them as it prints them.
func (s *smallSite) queue(name string, files pki.Files, sizes ...int) (printed string) {
	topic := "7/" + name + "/commands"
	conn := s.dial(files)
	lasting := &packets.Properties{SessionExpiryInterval: new(uint32(3600))}
	s.exchange(conn, &packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: name, Properties: lasting}, packets.CONNACK)
	s.exchange(conn, &packets.Subscribe{PacketID: 1, Properties: &packets.Properties{}, Subscriptions: []packets.SubOptions{{Topic: topic, QoS: 1}}}, packets.SUBACK)
	must(s, conn.Close())
	sender := brokertest.Paho(s, s.broker.Addr(), s.tlsOf(s.issue("sender", "application")), "sender")
	for i, size := range sizes {
		payload := fmt.Sprintf("%0*d", size, i)
		_, err := sender.Publish(s.Context(), &paho.Publish{Topic: topic, QoS: 1, Payload: []byte(payload)})
		must(s, err)
		printed += payload + "\n"
	}
	return printed
}

// run returns all that a device prints, which says why if it fails.
func (s *smallSite) run(program, name string, commands int, own ...string) string {
	address, port, err := net.SplitHostPort(s.broker.Addr())
	must(s, err)
	ctx, cancel := context.WithTimeout(s.Context(), waitLimit)
	defer cancel()
	output, _ := exec.CommandContext(ctx, program, append([]string{address, port, name, fmt.Sprint(commands)}, own...)...).CombinedOutput()
	return string(output)
}

func compileDevice(t *testing.T, source, debianPackage string, libraries ...string) string {
	program := filepath.Join(t.TempDir(), "device")
	args := append([]string{"-Wall", "-o", program, filepath.Join("testdata", source)}, libraries...)
	if output, err := exec.CommandContext(t.Context(), "gcc", args...).CombinedOutput(); err != nil {
		t.Fatalf("cannot build %s; it needs gcc and %s, which .ci/install installs: %v\n%s", source, debianPackage, err, output)
	}
	return program
}

func asDER(t *testing.T, paths ...string) (converted []string) {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		block, _ := pem.Decode(text)
		der := filepath.Join(t.TempDir(), "file.der")
		must(t, os.WriteFile(der, block.Bytes, 0o600))
		converted = append(converted, der)
	}
	return converted
}

func TestLongBearSSL(t *testing.T) {
	t.Parallel()
	program := compileDevice(t, "bearssl.c", "libbearssl-dev", "-lbearssl")
	early := setup.Request{ValidFrom: time.Unix(0, 0)}
	twelve := []int{50, 50, 50, 50, 50, 50, 50, 50, 50, 50, 50, 50}
	for name, test := range map[string]struct {
		role  string
		sizes []int
	}{
		"twelve commands wait":                   {"device", twelve},
		"a command is larger than its buffer":    {"device", []int{5000}},
		"an application has asked for the limit": {"application", twelve},
	} {
		t.Run(name, func(t *testing.T) {
			// With this many names, the broker's certificate is larger than the device's buffer too.
			early.Hosts = []string{strings.Repeat("long.", 50) + "a", strings.Repeat("long.", 50) + "b"}
			s := newSmallSite(t, config.Dir(t.TempDir()), early, nil)
			files := s.issue("plug", test.role)
			commands := s.queue("plug", files, test.sizes...)
			equal(t, "output", s.run(program, "plug", len(test.sizes), asDER(t, files.CA, files.Cert, files.Key)...), commands+"acknowledged\n")
		})
	}
	t.Run("its clock at 1970 needs the early start", func(t *testing.T) {
		const expired = "54" // BR_ERR_X509_EXPIRED
		s := newSmallSite(t, config.Dir(t.TempDir()), setup.Request{}, nil)
		files := s.issue("plug", "device")
		equal(t, "output", s.run(program, "plug", 0, asDER(t, files.CA, files.Cert, files.Key)...), "failed: BearSSL: "+expired+"\n")
	})
}

func TestLongMbedTLS(t *testing.T) {
	t.Parallel()
	const (
		ecdsaSuite = "TLS-ECDHE-ECDSA-WITH-AES-128-GCM-SHA256"
		rsaSuite   = "TLS-ECDHE-RSA-WITH-AES-128-GCM-SHA256"
	)
	program := compileDevice(t, "mbedtls.c", "libmbedtls-dev", "-lmbedtls", "-lmbedx509", "-lmbedcrypto")
	for name, test := range map[string]struct {
		request setup.Request
		suite   string
	}{
		"by address":          {setup.Request{}, ecdsaSuite},
		"with only RSA":       {setup.Request{RSA: true}, rsaSuite},
		"with an early start": {setup.Request{RSA: true, ValidFrom: time.Unix(0, 0)}, ecdsaSuite},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSmallSite(t, config.Dir(t.TempDir()), test.request, nil)
			files := s.issue("modem", "device")
			commands := s.queue("modem", files, 50, 2000)
			equal(t, "output", s.run(program, "modem", 2, files.CA, files.Cert, files.Key, test.suite), commands+"acknowledged\n")
		})
	}
	t.Run("with only RSA, and a broker without", func(t *testing.T) {
		s := newSmallSite(t, config.Dir(t.TempDir()), setup.Request{}, nil)
		files := s.issue("modem", "device")
		equal(t, "refused", strings.HasPrefix(s.run(program, "modem", 0, files.CA, files.Cert, files.Key, rsaSuite), "failed: handshake"), true)
		testenv.Eventually(t, "the suite and the cure in the log", func() bool {
			return strings.Contains(s.broker.Logs(), "offered [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256") && strings.Contains(s.broker.Logs(), "holdfast init --rsa")
		})
	})
	t.Run("with RSA throughout, as the manual has it", func(t *testing.T) {
		dir := config.Dir(t.TempDir())
		must(t, os.Mkdir(dir.PKI(), 0o700))
		makeCA := exec.CommandContext(t.Context(), "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "10950", "-subj", "/CN=Devices", "-keyout", "ca.key", "-out", "ca.pem")
		makeCA.Dir = dir.PKI()
		must(t, makeCA.Run())
		s := newSmallSite(t, dir, setup.Request{RSA: true}, nil)
		files := s.issue("modem", "device")
		equal(t, "output", s.run(program, "modem", 0, files.CA, files.Cert, files.Key, rsaSuite), "acknowledged\n")
		leaf, err := pki.ReadLeaf(pki.FilesOf(dir.PKI(), pki.Broker("a").RSA()).Cert)
		must(t, err)
		equal(t, "algorithms", fmt.Sprint(leaf.PublicKeyAlgorithm, leaf.SignatureAlgorithm), "RSA SHA256-RSA")
	})
}

func TestLongADevicePausesBeforeConnect(t *testing.T) {
	t.Parallel()
	s := newSmallSite(t, config.Dir(t.TempDir()), setup.Request{}, func(o *broker.Options) {
		listener := o.Listeners["mqtts"]
		listener.ConnectTimeout = time.Minute
		o.Listeners["mqtts"] = listener
	})
	conn := s.dial(s.issue("meter", "device"))
	time.Sleep(config.DefaultConnectTimeout + 2*time.Second)
	s.exchange(conn, &packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "meter", Properties: &packets.Properties{}}, packets.CONNACK)
}
