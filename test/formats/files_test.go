package formats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

var created = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func TestConfiguration(t *testing.T) {
	eachSample(t, "configuration", func(t *testing.T, dir string) {
		text, err := config.Initial{StoreURL: "sqlite:sample.db", PortOffset: 1}.Render()
		must(t, err)
		must(t, os.WriteFile(config.Dir(dir).File(), text, 0o644))
	}, func(t *testing.T, dir string) {
		c, _, err := config.Load(config.Source{Dir: config.Dir(dir)})
		must(t, err)
		want(t, "the store", filepath.Base(c.Store.URL), "sample.db")
		want(t, "broker b", c.Brokers["b"].Listeners["mqtts"].Address, "127.0.0.1:8885")
		want(t, "the retention", c.Channels["telemetry"].Retention, config.Retention{Age: 168 * time.Hour, Bytes: 10 << 30})
		want(t, "the route", c.Routes["telemetry"].Filter, "+/+/telemetry/#")
		want(t, "the role", c.Roles["device"].Publish, []string{"{tenant}/{name}/telemetry/#"})
	})
}

func TestAccessFile(t *testing.T) {
	revocations := []access.Revocation{{Tenant: "1", Name: "lost", At: created}}
	eachSample(t, "access", func(t *testing.T, dir string) {
		registry, err := access.Open(config.Dir(dir).AccessFile())
		must(t, err)
		credential := access.Credential{UserName: "pump", Tenant: "1", Name: "pump", Role: "device", Kind: access.Basic, ChangedAt: created}
		must(t, credential.SetPassword("only a sample"))
		// The second merge is appended, so the file has both kinds of line.
		for _, records := range []access.Records{{Credentials: []access.Credential{credential}}, {Revocations: revocations}} {
			_, err := registry.Merge(records)
			must(t, err)
		}
		must(t, os.Remove(config.Dir(dir).AccessFile()+".lock"))
	}, func(t *testing.T, dir string) {
		registry, err := access.Open(config.Dir(dir).AccessFile())
		must(t, err)
		want(t, "the revocations", registry.Revocations(), revocations)
		credential, found := registry.Credential("pump")
		want(t, "the password fits", found && credential.Verify([]byte("only a sample")), true)
	})
}

const sampleMessages = 3

func device(t *testing.T, authority *brokertest.Authority, address, outbox string) *client.Client {
	c, err := client.Open(client.Options{Brokers: []string{address}, TLS: authority.Device(t, "1", "pump"), Dir: outbox, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func publish(t *testing.T, c *client.Client) {
	for n := range sampleMessages {
		_, err := c.Publish(t.Context(), client.Message{Topic: c.Topic(fmt.Sprint(n)), ID: envelope.FromInt64(int64(n)), Created: created, Body: map[string]int{"n": n}})
		must(t, err)
	}
}

// wantPublished checks that the route of a broker has all that publish sent.
func wantPublished(t *testing.T, b *brokertest.Broker) {
	want(t, "the backlog", int(b.Status().Routes[0].Backlog), sampleMessages)
	logs, err := b.Admin().Logs(t.Context(), model.Period{})
	must(t, err)
	page, err := b.Admin().Records(t.Context(), model.RecordQuery{Log: logs[0].Log, Range: logs[0].Range, Route: "telemetry"})
	must(t, err)
	records, err := page.Records()
	must(t, err)
	want(t, "the records", len(records), sampleMessages)
	for n, record := range records {
		var body struct{ N int }
		must(t, cbor.Unmarshal(record.Payload, &body))
		want(t, "a record", fmt.Sprint(record.Client, " ", record.Topic, " ", body.N), fmt.Sprintf("pump 1/pump/telemetry/%d %[1]d", n))
	}
}

func TestOutbox(t *testing.T) {
	authority := brokertest.NewAuthority(t)
	eachSample(t, "outbox", func(t *testing.T, dir string) {
		publish(t, device(t, authority, brokertest.FreeAddress(t), dir))
	}, func(t *testing.T, dir string) {
		b := brokertest.Start(t, authority, nil)
		must(t, device(t, authority, b.URL(), dir).Flush(t.Context()))
		wantPublished(t, b)
	})
}

func TestOutboxWithARequest(t *testing.T) {
	authority := brokertest.NewAuthority(t)
	request := client.Message{Topic: "1/pump/telemetry", Created: created, ResponseTopic: "1/pump/commands/answer", CorrelationData: "\x00\xff7"}
	eachSample(t, "outbox-request", func(t *testing.T, dir string) {
		_, err := device(t, authority, brokertest.FreeAddress(t), dir).Publish(t.Context(), request)
		must(t, err)
	}, func(t *testing.T, dir string) {
		b := brokertest.Start(t, authority, nil)
		must(t, device(t, authority, b.URL(), dir).Flush(t.Context()))
		deliveries := make(chan client.Delivery, 1)
		reader, err := client.Open(client.Options{
			Brokers: []string{b.URL()}, TLS: authority.Client(t, "1", "office", "application"), Dir: t.TempDir(),
			Subscriptions: []client.Subscription{{Filter: request.Topic}},
			Handler: func(_ context.Context, d client.Delivery) error {
				deliveries <- d
				return nil
			},
		})
		must(t, err)
		defer func() { must(t, reader.Close()) }()
		testenv.Eventually(t, "the request", func() bool { return len(deliveries) > 0 })
		got := <-deliveries
		want(t, "the response topic", got.ResponseTopic, request.ResponseTopic)
		want(t, "the correlation data", got.CorrelationData, request.CorrelationData)
	})
}

// An unreadable mark beside a whole log is only a warning, so it takes a cut log to show that a mark is read.
func TestOutboxMark(t *testing.T) {
	marks, err := filepath.Glob(filepath.Join("testdata", "*", "outbox", "outbox.mark"))
	must(t, err)
	want(t, "there is a sample", len(marks) > 0, true)
	for _, mark := range marks {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(filepath.Dir(mark))))
		must(t, os.Truncate(filepath.Join(dir, "outbox"), 100))
		_, err := client.Open(client.Options{Brokers: []string{"mqtt://" + brokertest.FreeAddress(t)}, ClientID: "pump", Tenant: envelope.FromInt64(1), Dir: dir})
		if !errors.Is(err, client.ErrDamaged) || !strings.Contains(err.Error(), fmt.Sprintf("it held %d messages", sampleMessages)) {
			t.Errorf("%s: got %v", mark, err)
		}
	}
}

func TestJournal(t *testing.T) {
	authority := brokertest.NewAuthority(t)
	backups := model.Backups{TakenAt: created, TestedAt: created, Marks: []model.Mark{{Channel: "telemetry", Log: "00000000000000ff", Offset: 1}}}
	eachSample(t, "journal", func(t *testing.T, dir string) {
		b := brokertest.Start(t, authority, func(o *broker.Options) { o.Dir = dir })
		c := device(t, authority, b.URL(), t.TempDir())
		publish(t, c)
		must(t, c.Flush(t.Context()))
		_, err := b.Admin().NoteBackups(t.Context(), backups)
		must(t, err)
		b.Restart(nil) // which moves the records from the write-ahead log to a table
		b.Stop()
		must(t, os.RemoveAll(filepath.Join(dir, "RESERVE")))
	}, func(t *testing.T, dir string) {
		b := brokertest.Start(t, authority, func(o *broker.Options) { o.Dir = dir })
		wantPublished(t, b)
		known, err := b.Admin().NoteBackups(t.Context(), model.Backups{})
		must(t, err)
		want(t, "the backups", known, backups)
	})
}
