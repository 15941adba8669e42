package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/ops/bench"
	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
)

// runMosquitto starts it with no persistence, no access rules and no limit on its queues. settings are further lines of its file.
// window bounds what a client of MQTT 5 sends, and what one of MQTT 3 receives.
func runMosquitto(b *testing.B, window int, settings string) (address string, server *process.Process) {
	port := testenv.FreePort(b)
	account, err := user.Current()
	must(b, err)
	file := filepath.Join(b.TempDir(), "mosquitto.conf")
	// Started as root, it would become another user, who cannot read its key.
	must(b, os.WriteFile(file, fmt.Appendf(nil, `listener %d 127.0.0.1
user %s
allow_anonymous true
persistence false
max_queued_messages 0
max_inflight_messages %d
set_tcp_nodelay %t
connection_messages false
%s`, port, account.Username, window, *noDelay, settings), 0o600))
	return fmt.Sprint("127.0.0.1:", port), process.Start(b, exec.Command(testenv.Program(b, "mosquitto"), "-c", file)).Awaits("running")
}

// startMosquitto starts it without TLS.
func startMosquitto(b *testing.B) dialer {
	address, _ := runMosquitto(b, inFlight, "")
	return func(name, _ string) *load.Conn {
		conn, err := load.Dial(b.Context(), load.Client{Address: address, ID: name, ReceiveMaximum: uint16(*mosquittoWindow)})
		must(b, err)
		return conn
	}
}

// baseline is Mosquitto with a subscriber that inserts batches, and acknowledges after each.
func baseline(b *testing.B) float64 {
	plan := workload()
	dial := startMosquitto(b)
	sink := newSink(b, dial("sink", ""))
	stored := sink.expect(b, plan.Messages)
	started := publishPlan(b, dial, plan)
	return float64(plan.Messages) / stored().Sub(started).Seconds()
}

func newSink(b *testing.B, conn *load.Conn) *sink {
	b.Cleanup(conn.Close)
	database, collection := openStore(b)
	// It has no index beside _id, reads no payload, and keeps fewer fields than Holdfast does.
	must(b, collection.Indexes().DropAll(b.Context()))
	must(b, conn.Subscribe(b.Context(), everyDevice, byte(*sinkQoS)))
	return &sink{conn: conn, store: database, collection: collection, full: make(chan struct{}, 1)}
}

// expect stores so many more messages. Its result waits for that, and returns when the last was stored.
func (s *sink) expect(b *testing.B, messages int) (await func() time.Time) {
	s.expected += int64(messages)
	running, ctx := errgroup.WithContext(b.Context())
	running.Go(func() error { return s.conn.Receive(ctx, messages, s.take) })
	running.Go(func() error { return s.write(ctx, messages) })
	return func() time.Time {
		must(b, running.Wait())
		finished := time.Now()
		if count, err := s.collection.CountDocuments(b.Context(), bson.D{}); err != nil || count != s.expected {
			b.Fatalf("%d of %d are stored: %v", count, s.expected, err)
		}
		return finished
	}
}

// sink reads the next batch while it writes one.
type sink struct {
	conn       *load.Conn
	store      store.Store
	collection *mongo.Collection
	expected   int64
	full       chan struct{}

	mu       sync.Mutex
	messages []store.Message
	acks     []byte
}

func (s *sink) take(d load.Delivery) {
	// The ID is the first user property, and follows the four bytes of the expiry or precedes them.
	at := 0
	if d.Properties[0] != 0x26 {
		at = 5
	}
	const nameBytes, idBytes = len("\x26\x00\x01i\x00\x24"), 36
	m := store.Message{
		Tenant: bench.Tenant, ID: string(d.Properties[at+nameBytes:][:idBytes]), Topic: string(d.Topic),
		Payload: append([]byte(nil), d.Payload...), ReceivedAt: time.Now(),
	}
	m.Key = store.KeyOf(&m, store.Position{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages, s.acks = append(s.messages, m), d.AppendAck(s.acks)
	if len(s.messages) == *sinkBatch {
		select {
		case s.full <- struct{}{}:
		default:
		}
	}
}

func (s *sink) write(ctx context.Context, count int) error {
	const linger = 50 * time.Millisecond
	var messages []store.Message
	var acks []byte
	for count > 0 {
		select {
		case <-s.full:
		case <-time.After(linger):
		case <-ctx.Done():
			return ctx.Err()
		}
		s.mu.Lock()
		messages, s.messages, acks, s.acks = s.messages, messages[:0], s.acks, acks[:0]
		s.mu.Unlock()
		if _, err := s.store.Insert(ctx, messages); err != nil {
			return err
		}
		if err := s.conn.Acknowledge(acks); err != nil {
			return err
		}
		count -= len(messages)
	}
	return nil
}
