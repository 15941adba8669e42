//go:build long && unix

package link

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*site.Site
	t *testing.T
}

func newFixture(t *testing.T, overlay string) fixture {
	return fixture{site.NewWithoutDatabase(t, "link: true\n"+overlay), t}
}

func application(name string) pki.Identity {
	return pki.Identity{Tenant: "1", Name: name, Role: "application"}
}

func (f fixture) awaitLinks(up bool, brokers ...*site.Node) {
	f.t.Helper()
	for _, b := range brokers {
		testenv.Eventually(f.t, "the links of "+b.String()+" to change", func() bool {
			peers := b.Status().Link
			return len(peers) > 0 && !slices.ContainsFunc(peers, func(p model.LinkPeer) bool { return p.Up != up })
		})
	}
}

// startHAProxy returns the address of a load balancer that gives its connections to a and b in turn.
func (f fixture) startHAProxy() string {
	program, err := exec.LookPath("haproxy")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/haproxy")
	}
	if err != nil {
		f.t.Fatalf("this test needs HAProxy; install the package haproxy, as .ci/install does: %v", err)
	}
	address, dir := brokertest.FreeAddress(f.t), f.t.TempDir()
	settings := fmt.Sprintf(`global
  maxconn 100
  nbthread 1
listen mqtt
  mode tcp
  bind %s
  balance roundrobin
  timeout connect 1m
  timeout client 5m
  timeout server 5m
  server a %s
  server b %s
`, address, f.BrokerAddress("a"), f.BrokerAddress("b"))
	must(f.t, os.WriteFile(filepath.Join(dir, "haproxy.cfg"), []byte(settings), 0o600))
	cmd := exec.Command(program, "-db", "-f", "haproxy.cfg")
	cmd.Dir = dir
	process.Start(f.t, cmd).Until("HAProxy to listen", func() bool {
		probe, err := net.Dial("tcp", address)
		return err == nil && probe.Close() == nil
	})
	return address
}

// mosquitto starts one of Mosquitto's clients. It takes the arguments as one text, split at spaces.
func (f fixture) mosquitto(tool, address string, id pki.Identity, args string) *process.Process {
	f.Certificate(id)
	files := pki.FilesOf(f.Dir.PKI(), id)
	host, port, err := net.SplitHostPort(address)
	must(f.t, err)
	common := []string{"-h", host, "-p", port, "--cafile", files.CA, "--cert", files.Cert, "--key", files.Key, "-W", "60"}
	cmd := exec.Command(testenv.Program(f.t, tool), append(common, strings.Fields(args)...)...)
	cmd.Dir = f.t.TempDir()
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+cmd.Dir) // or they take options from the user's files
	return process.Start(f.t, cmd)
}

// client is a live session that remembers what it has heard.
type client struct {
	*paho.Client
	t *testing.T

	mutex sync.Mutex
	heard []*paho.Publish
}

func (f fixture) connect(address string, id pki.Identity) *client {
	return connect(f.t, address, f.Certificate(id), id.Name)
}

func connect(t *testing.T, address string, secure *tls.Config, clientID string) *client {
	c := &client{Client: brokertest.Paho(t, address, secure, clientID), t: t}
	c.AddOnPublishReceived(func(received paho.PublishReceived) (bool, error) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.heard = append(c.heard, received.Packet)
		return true, nil
	})
	return c
}

func (c *client) subscribe(filter string) *client {
	c.t.Helper()
	_, err := c.Subscribe(c.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 1}}})
	must(c.t, err)
	return c
}

func (c *client) send(message *paho.Publish) {
	c.t.Helper()
	message.QoS = 1
	answer, err := c.Publish(c.t.Context(), message)
	must(c.t, err)
	if answer.ReasonCode != 0 {
		c.t.Fatalf("a publish to %s is answered with 0x%02X", message.Topic, answer.ReasonCode)
	}
}

func (c *client) publish(topic, payload string) {
	c.t.Helper()
	c.send(&paho.Publish{Topic: topic, Payload: []byte(payload)})
}

func (c *client) retain(topic, payload string) {
	c.t.Helper()
	c.send(&paho.Publish{Topic: topic, Payload: []byte(payload), Retain: true})
}

func (c *client) messages() []*paho.Publish {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.heard)
}

func (c *client) await(count int) []*paho.Publish {
	c.t.Helper()
	testenv.Eventually(c.t, fmt.Sprint(count, " messages"), func() bool { return len(c.messages()) >= count })
	return c.messages()
}

// values are what the client has ended on.
func (c *client) values() map[string]string {
	values := map[string]string{}
	for _, m := range c.messages() {
		values[m.Topic] = string(m.Payload)
		if len(m.Payload) == 0 {
			delete(values, m.Topic)
		}
	}
	return values
}

// network lies between the brokers. A cut tells no one: a connection that meets it stays open and silent for good.
type network struct{ isCut atomic.Bool }

// startAcross starts a and b so that each reaches the other through the network.
func (f fixture) startAcross(n *network) (a, b *site.Node) {
	settings, _, err := config.Load(config.Source{Dir: f.Dir})
	must(f.t, err)
	start := func(name, peer string) *site.Node {
		dial := func() (net.Conn, error) { return net.Dial("tcp", settings.Brokers[peer].Admin) }
		relay := testenv.Relay(f.t, dial, func(client, server net.Conn) (up, down func()) {
			var isLost atomic.Bool
			return func() { n.carry(client, server, &isLost) }, func() { n.carry(server, client, &isLost) }
		})
		return f.StartWith(site.Broker, name, fmt.Sprintf("brokers: {%s: {admin_url: 'https://%s'}}", peer, relay))
	}
	a, b = start("a", "b"), start("b", "a")
	f.AwaitReady()
	f.awaitLinks(true, a, b)
	return a, b
}

func (n *network) carry(from, to net.Conn, isLost *atomic.Bool) {
	buffer := make([]byte, 32<<10)
	for {
		size, err := from.Read(buffer)
		if n.isCut.Load() {
			isLost.Store(true)
		}
		if !isLost.Load() && err == nil {
			_, err = to.Write(buffer[:size])
		}
		if err == nil {
			continue
		}
		if !isLost.Load() {
			_ = to.Close()
		}
		return
	}
}
