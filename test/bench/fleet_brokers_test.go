package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// secureBroker is a broker that takes the certificates of a site.
type secureBroker struct {
	*process.Process
	site    *site.Site
	address string
}

// subscriber connects an application with the widest window.
func (s secureBroker) subscriber(b *testing.B, mqtt311 bool) *load.Conn {
	conn, err := load.Dial(b.Context(), load.Client{
		Address: s.address, ID: "reader", ReceiveMaximum: uint16(*mosquittoWindow), MQTT311: mqtt311,
		TLS: s.site.TransientCertificate(pki.Identity{Tenant: tenant, Name: "reader", Role: "application"}),
	})
	must(b, err)
	return conn
}

// stack is a broker with all that takes its messages to MongoDB.
type stack struct {
	secureBroker
	// expect comes before so many more messages are sent. Its result waits for them, and returns when the last was stored.
	expect func(b *testing.B, messages int) (await func() time.Time)
	// allocations counts the broker's so far. It is nil where they are not known.
	allocations func() float64
}

// holdfastStack has a process for each role. The devices use one broker of the pair.
func holdfastStack(b *testing.B) stack {
	s := site.New(b, "")
	var flags []string
	if *profiles != "" {
		flags = []string{"--profiles", filepath.Join(*profiles, path.Base(b.Name()))}
	}
	broker := s.StartWithFlags(site.Broker, "a", flags...)
	s.Start(site.Broker, "b")
	s.StartWorkers("1")
	b.Cleanup(broker.Stop)
	total := 0
	expect := func(b *testing.B, messages int) func() time.Time {
		total += messages
		return func() time.Time {
			finished := awaitStored(b, s, total)
			wantCount(b, s, total)
			return finished
		}
	}
	allocations := func() float64 { return broker.Metric("go_memstats_mallocs_total") }
	return stack{secureBroker{broker.Process, s, s.BrokerAddress("a")}, expect, allocations}
}

func mosquittoStack(b *testing.B) stack {
	broker := secureMosquitto(b)
	return stack{secureBroker: broker, expect: newSink(b, broker.subscriber(b, false)).expect}
}

func secureHoldfast(b *testing.B) secureBroker {
	s := site.NewWithoutDatabase(b, "")
	broker := s.Start(site.Broker, "a")[0]
	s.AwaitReady()
	return secureBroker{broker.Process, s, s.BrokerAddress("a")}
}

func secureMosquitto(b *testing.B) secureBroker {
	s := site.NewWithoutDatabase(b, "")
	files := s.ServerCertificate("mosquitto")
	address, server := runMosquitto(b, *mosquittoWindow, fmt.Sprintf("cafile %s\ncertfile %s\nkeyfile %s\nrequire_certificate true\n", files.CA, files.Cert, files.Key))
	return secureBroker{server, s, address}
}

// secureNATS keeps its sessions and messages in JetStream, which syncs each write. A filter that ends in # gets
// the window twice, and the two must fit into 65,535.
func secureNATS(b *testing.B) secureBroker {
	s := site.NewWithoutDatabase(b, "")
	files := s.ServerCertificate("nats")
	address, folder := fmt.Sprint("127.0.0.1:", testenv.FreePort(b)), b.TempDir()
	file := filepath.Join(folder, "nats.conf")
	must(b, os.WriteFile(file, fmt.Appendf(nil, `server_name: bench
listen: "127.0.0.1:%d"
jetstream {store_dir: %q, sync_interval: always}
mqtt {
  listen: %q
  max_ack_pending: 32767
  tls {ca_file: %q, cert_file: %q, key_file: %q, verify: true, timeout: 30}
}
`, testenv.FreePort(b), folder, address, files.CA, files.Cert, files.Key), 0o600))
	server := process.Start(b, exec.Command(testenv.NATSServer(b), "-c", file)).Awaits("Server is ready")
	return secureBroker{server, s, address}
}
