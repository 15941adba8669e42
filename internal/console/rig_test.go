package console

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store/storeurl"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/apispec"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// rig is a console on two real brokers and SQLite, with no workers.
type rig struct {
	*Console
	t         testing.TB
	authority *brokertest.Authority
	brokers   map[string]*brokertest.Broker
	logFile   string
	// admin has logged in by a link.
	admin caller
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t testing.TB, overlay string, adjust func(*rig, *config.Config)) *rig {
	return newRigOn(t, overlay, adjust, func(s Store) Store { return s })
}

func newRigOn(t testing.TB, overlay string, adjust func(*rig, *config.Config), wrap func(Store) Store) *rig {
	r := &rig{t: t, authority: brokertest.NewAuthority(t), brokers: map[string]*brokertest.Broker{}}
	dir := config.Dir(t.TempDir())
	r.logFile = filepath.Join(string(dir), "log")
	if err := os.Symlink(filepath.Dir(r.authority.Files(t, pki.Admin()).CA), dir.PKI()); err != nil {
		t.Fatal(err)
	}
	// These brokers have no commands.
	base := must(config.Flatten(must(config.Initial{}.Render()), []byte("commands: null")))
	source := config.Source{Dir: dir, Base: base, Overlays: []string{filepath.Join(string(dir), "overlay.yaml")}}
	reload := func() (*config.Config, error) {
		loaded, _, err := config.Load(source)
		return loaded, err
	}
	writeFile(t, source.Overlays[0], "version: 1\n"+overlay)
	loaded := must(reload())
	loaded.Console.Address = brokertest.FreeAddress(t)
	for name, settings := range loaded.Brokers {
		r.brokers[name] = brokertest.Start(t, r.authority, func(o *broker.Options) {
			o.Name, settings.Admin = name, o.Admin
			if _, isBenchmark := t.(*testing.B); isBenchmark {
				o.Logger = slog.New(slog.DiscardHandler)
			}
		})
		loaded.Brokers[name] = settings
	}
	if adjust != nil {
		adjust(r, loaded)
	}
	logFile := must(os.Create(r.logFile))
	log := slog.New(slog.NewTextHandler(logFile, nil))
	brokers := must(fleet.Open(dir, loaded.Brokers, loaded.OwnBrokerNames(), log))
	database := must(storeurl.Open(loaded.Store.URL))
	r.Console = must(New(Options{Dir: dir, Config: loaded, Fleet: brokers, Store: wrap(database), Reload: reload, Logger: log}))
	ctx, stop := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- r.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		if err := <-result; err != nil {
			t.Error(err)
		}
		brokers.Close()
		_, _ = database.Close(), logFile.Close()
	})
	testenv.Eventually(t, "the console to listen", func() bool { return r.Health() == nil })
	r.admin = r.stranger().with("Authorization", "Bearer "+r.stranger().post("token", object{"link": r.Link()}).is(200).field("token"))
	return r
}

func writeFile(t testing.TB, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (r *rig) logs() string { return string(must(os.ReadFile(r.logFile))) }

func (r *rig) device(broker, name, clientID string) *paho.Client {
	return brokertest.Paho(r.t, r.brokers[broker].Addr(), r.authority.Device(r.t, "1", name), clientID)
}

// publish returns once the broker has answered, whether or not it refused.
func (r *rig) publish(client *paho.Client, topic string) {
	if answer, err := client.Publish(r.t.Context(), &paho.Publish{Topic: topic, QoS: 1, Payload: []byte(`{"i":7,"c":1700000000}`)}); answer == nil {
		r.t.Fatal(err)
	}
}

// addUser makes a credential of the quickest kind, with the password "pw-" and its name.
func (r *rig) addUser(name, tenant, role string) {
	r.admin.post("credentials/add", object{"userName": name, "tenant": tenant, "role": role, "kind": "scram-sha-256", "password": "pw-" + name}).is(200)
}

type object = map[string]any

// caller sends the same headers with each request.
type caller struct {
	rig    *rig
	header http.Header
}

func (r *rig) stranger() caller { return caller{r, http.Header{"Content-Type": {"application/json"}}} }

func (c caller) with(name, value string) caller {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c caller) basic(name, password string) caller {
	c.header = c.header.Clone()
	(&http.Request{Header: c.header}).SetBasicAuth(name, password)
	return c
}

func (c caller) get(path string) reply { return c.send(http.MethodGet, apiPrefix+path, "") }

func (c caller) post(path string, body object) reply {
	return c.send(http.MethodPost, apiPrefix+path, string(must(json.Marshal(body))))
}

func (c caller) send(method, path, body string) reply {
	r, scheme, transport := c.rig, "http://", &http.Transport{DisableKeepAlives: true}
	if r.tls != nil {
		scheme, transport.TLSClientConfig = "https://", r.authority.Device(r.t, "1", "browser")
	}
	request := must(http.NewRequestWithContext(r.t.Context(), method, scheme+r.Config.Console.Address+path, strings.NewReader(body)))
	request.Header, request.Host = c.header, c.header.Get("Host")
	response, err := transport.RoundTrip(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	answer := must(io.ReadAll(response.Body))
	if err := described().Check(apispec.Exchange{Request: request, Sent: []byte(body), Status: response.StatusCode, Header: response.Header, Answer: answer}); err != nil {
		r.t.Errorf("%s %s departs from openapi.yaml: %v", method, path, err)
	}
	return reply{r.t, method + " " + path, response.StatusCode, response.Header, response.Cookies(), string(answer)}
}

type reply struct {
	t       testing.TB
	asked   string
	code    int
	header  http.Header
	cookies []*http.Cookie
	body    string
}

func (r reply) is(code int, texts ...string) reply {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("%s: got %d, want %d: %.2000s", r.asked, r.code, code, r.body)
	}
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			r.t.Errorf("%s: want %q in %.2000s", r.asked, text, r.body)
		}
	}
	return r
}

// field follows a dotted path into the JSON, and joins what it finds in lists.
func (r reply) field(path string) string {
	var root any
	if err := json.Unmarshal([]byte(r.body), &root); err != nil {
		r.t.Fatalf("%s: %v", r.asked, err)
	}
	return follow(root, strings.Split(path, "."))
}

func follow(value any, path []string) string {
	if items, isList := value.([]any); isList {
		var found []string
		for _, item := range items {
			found = append(found, follow(item, path))
		}
		return strings.Join(found, " ")
	}
	if fields, isObject := value.(object); isObject && len(path) > 0 {
		return follow(fields[path[0]], path[1:])
	}
	return fmt.Sprint(value)
}

func (r reply) has(path, want string) reply {
	r.t.Helper()
	if got := r.is(200).field(path); got != want {
		r.t.Errorf("%s: %s is %.300q, want %.300q", r.asked, path, got, want)
	}
	return r
}
