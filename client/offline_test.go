package client_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/envelope"
)

func TestBadOptions(t *testing.T) {
	for want, change := range map[string]func(*client.Options){
		"Options.Brokers":             func(o *client.Options) { o.Brokers = nil },
		"mqtts://host:8883":           func(o *client.Options) { o.Brokers = []string{"https://127.0.0.1"} },
		"from 1 to 65535":             func(o *client.Options) { o.Brokers = []string{"127.0.0.1:70000"} },
		"holds a user name":           func(o *client.Options) { o.Brokers = []string{"mqtt://me:secret@127.0.0.1"} },
		"mqtts://[::1]:8883":          func(o *client.Options) { o.Brokers = []string{"[::1]"} },
		"Options.Dir":                 func(o *client.Options) { o.Dir = "" },
		"may write to":                func(o *client.Options) { o.Dir = filepath.Join(os.Args[0], "outbox") },
		"Options.ClientID":            func(o *client.Options) { o.ClientID, o.TLS = "", &tls.Config{} },
		"control characters":          func(o *client.Options) { o.ClientID = "pump\n" },
		"Options.Tenant":              func(o *client.Options) { o.Tenant = envelope.ID{} },
		"SessionExpiry is 3.":         func(o *client.Options) { o.SessionExpiry = 3600 },
		"Timeout is -1s":              func(o *client.Options) { o.Timeout = -time.Second },
		"MaxMessages is -1":           func(o *client.Options) { o.MaxMessages = -1 },
		"twice":                       func(o *client.Options) { o.Brokers = []string{"mqtt://127.0.0.1", "mqtt://127.0.0.1:1883/"} },
		"set Options.Handler":         func(o *client.Options) { o.Subscriptions = []client.Subscription{{Filter: "#"}} },
		"set Options.Subscriptions":   func(o *client.Options) { o.Handler = new(subscriber).handle },
		"the last level":              func(o *client.Options) { *o = listening(*o, "1/#/x", new(subscriber).handle) },
		"<group>":                     func(o *client.Options) { *o = listening(*o, "$share/+/x", new(subscriber).handle) },
		"CopyWindow is -1":            func(o *client.Options) { o.CopyWindow = -1 },
		"Will: the topic":             func(o *client.Options) { o.Will = &client.Will{Topic: "a\n"} },
		"wildcards":                   func(o *client.Options) { o.Will = &client.Will{Topic: "{tenant}/#"} },
		"Will: the body is not a map": func(o *client.Options) { o.Will = &client.Will{Topic: topic, Body: "offline"} },
		"sets for each connection":    func(o *client.Options) { o.Will = &client.Will{Topic: topic, Body: map[string]int{"i": 1}} },
		`the key "i" or "c"`:          func(o *client.Options) { o.Will = &client.Will{Topic: topic, Body: map[string]int{"c": 1}} },
		"shorten its body": func(o *client.Options) {
			o.Will = &client.Will{Topic: topic, Body: map[int][]byte{1: make([]byte, 65_500)}}
		},
		"Will.Delay is 30ns":          func(o *client.Options) { o.Will = &client.Will{Topic: topic, Delay: 30} },
		"raise Options.SessionExpiry": func(o *client.Options) { o.Will = &client.Will{Topic: topic, Delay: 2 * time.Hour} },
		"at most 1 GiB":               func(o *client.Options) { o.MaxBytes = 2 << 30 },
	} {
		options := optionsFor(t, nowhere(t))
		change(&options)
		_, err := client.Open(options)
		wantError(t, err, nil, want)
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("a password is in %q", err)
		}
	}
}

func TestInvalidMessageTakesItsBatchWithIt(t *testing.T) {
	c := open(t, optionsFor(t, nowhere(t)))
	var deep any = 1
	for range 70 {
		deep = map[int]any{1: deep}
	}
	for want, message := range map[string]client.Message{
		"empty":                 {},
		"wildcards":             {Topic: "1/pump/#"},
		"control characters":    {Topic: topic + "\r"},
		"not a map":             {Topic: topic, Body: "text"},
		"nil UUID":              {Topic: topic, ID: envelope.FromUUID([16]byte{})},
		"Expiry is -1s":         {Topic: topic, Expiry: -time.Second},
		"2261":                  {Topic: topic, Created: time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)},
		"64":                    {Topic: topic, Body: deep},
		"be the response topic": {Topic: topic, ResponseTopic: "1/pump/+"},
		`response topic "a\t"`:  {Topic: topic, ResponseTopic: "a\t"},
		"has 65536 bytes":       {Topic: topic, CorrelationData: strings.Repeat("x", 65_536)},
		"4 MiB":                 {Topic: topic, Body: map[int][]byte{1: make([]byte, envelope.MaxSize)}, Gzip: true},
	} {
		_, err := c.PublishBatch(t.Context(), []client.Message{{Topic: topic}, message})
		wantError(t, err, client.ErrInvalid, want)
		wantError(t, err, client.ErrInvalid, "number 2")
	}
	if pending := c.Status().Pending; pending != 0 {
		t.Fatalf("%d messages are pending", pending)
	}
}

func TestClockAt1970(t *testing.T) {
	c := open(t, optionsFor(t, nowhere(t)))
	receipt := publishOne(t, c, client.Message{Topic: topic, Created: time.Unix(0, 0)})
	read, err := envelope.Read([]envelope.Property{{Name: "t", Value: "1"}}, "", receipt.Payload())
	if err != nil || read.CreatedNanos != 0 || read.ID != receipt.ID() {
		t.Fatalf("got %+v, %v", read, err)
	}
}

func TestOneClientPerOutbox(t *testing.T) {
	options := optionsFor(t, nowhere(t))
	options.Dir = filepath.Join(options.Dir, "made", "on demand")
	c := open(t, options)
	_, err := client.Open(options)
	wantError(t, err, client.ErrLocked, "its own directory")
	must(t, c.Close())
	_, err = c.Publish(t.Context(), client.Message{Topic: topic})
	wantError(t, err, client.ErrClosed, "")
	open(t, options)
}

func TestDamagedOutbox(t *testing.T) {
	options := optionsFor(t, nowhere(t))
	c := open(t, options)
	publish(t, c, 1)
	intact := publish(t, c, 1)
	must(t, c.Close())
	path := filepath.Join(options.Dir, "outbox")
	data, err := os.ReadFile(path)
	must(t, err)
	data[strings.Index(string(data), topic)]++
	must(t, os.WriteFile(path, data, 0o600))

	_, err = client.Open(options)
	wantError(t, err, client.ErrDamaged, "Salvage")
	options.Salvage = true
	wantPayloads(t, payloads(open(t, options).Recovered()), intact)
}

func TestWaitsSayWhyNoBrokerAnswers(t *testing.T) {
	options := optionsFor(t, nowhere(t))
	options.MaxMessages = 1
	c := open(t, options)
	receipt := publish(t, c, 1)[0]
	eventually(t, "a failure", func() bool { return c.Status().Err != nil })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, receipt.Wait(ctx), context.Canceled, options.Brokers[0])
	wantError(t, c.Flush(ctx), context.Canceled, options.Brokers[0])
	_, err := c.Publish(ctx, client.Message{Topic: topic})
	wantError(t, err, client.ErrOutboxFull, options.Brokers[0])
}

func TestSubscriberWithNoBroker(t *testing.T) {
	options := optionsFor(t, nowhere(t), nowhere(t))
	c := open(t, options)
	wantError(t, c.Seek(t.Context(), "telemetry", "floor"), nil, "no subscriptions")
	wantError(t, c.WaitSubscribed(t.Context()), nil, "no subscriptions")
	must(t, c.Close())

	c = open(t, listening(options, commands, new(subscriber).handle))
	wantError(t, c.Seek(t.Context(), "telemetry", "12"), nil, "its own offsets")
	wantError(t, c.Seek(t.Context(), "#", "end"), nil, "channel's name")
	wantError(t, c.Seek(t.Context(), "telemetry", "end", nowhere(t)), nil, "not among Options.Brokers")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, c.Seek(ctx, "telemetry", "end"), context.Canceled, options.Brokers[1])
	wantError(t, c.WaitSubscribed(ctx), context.Canceled, options.Brokers[1])
	must(t, c.Close())
	wantError(t, c.Seek(t.Context(), "telemetry", "end"), client.ErrClosed, "")
	wantError(t, c.WaitSubscribed(t.Context()), client.ErrClosed, "")
}

func TestUnreadableSubscriptionHistory(t *testing.T) {
	options := listening(optionsFor(t, nowhere(t)), commands, new(subscriber).handle)
	for content, want := range map[string]string{`{"version":2,"filters":{}}`: "newer release", `{"vers`: "delete it"} {
		must(t, os.WriteFile(filepath.Join(options.Dir, "subscriptions.json"), []byte(content), 0o600))
		_, err := client.Open(options)
		wantError(t, err, nil, want)
	}
}

func TestDecodeReadsWhatIsPublished(t *testing.T) {
	type order struct {
		Job   uuid.UUID   `json:"job"`
		Times []time.Time `json:"times"`
	}
	want := order{uuid.MustParse("0193f6a0-0000-7000-8000-000000000001"), []time.Time{time.Unix(1e9, 123456789).UTC(), time.Unix(-5, 1).UTC()}}
	text, err := json.Marshal(want)
	must(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	must(t, err)
	c := open(t, optionsFor(t, nowhere(t)))
	for name, payload := range map[string][]byte{
		"CBOR":   publishOne(t, c, client.Message{Topic: topic, Body: want}).Payload(),
		"gzip":   publishOne(t, c, client.Message{Topic: topic, Body: want, Gzip: true}).Payload(),
		"JSON":   append([]byte("\ufeff"), text...),
		"UTF-16": wide,
	} {
		var got order
		if err := (client.Delivery{Payload: payload}).Decode(&got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	for _, payload := range []string{"", "stop", "\xa1\x61a\xd9\x03\xe9", "\x1f\x8b", `{"job":1}`} {
		wantError(t, client.Delivery{Topic: commands, Payload: []byte(payload)}.Decode(&order{}), nil, commands)
	}
}

func TestDependenciesStayLight(t *testing.T) {
	allowed := map[string]bool{
		"github.com/holdfast-mqtt/holdfast": true,
		"github.com/eclipse/paho.golang":    true,
		"github.com/fxamacker/cbor/v2":      true,
		"github.com/gofrs/flock":            true,
		"github.com/google/uuid":            true,
		"github.com/klauspost/compress":     true,
		"github.com/x448/float16":           true,
		"golang.org/x/sys":                  true,
	}
	output, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output()
	must(t, err)
	modules := strings.Fields(string(output))
	if len(modules) == 0 {
		t.Fatal("go list named no module")
	}
	for _, module := range modules {
		if !allowed[module] {
			t.Errorf("every device would carry %s", module)
		}
	}
}
