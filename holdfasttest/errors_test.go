package holdfasttest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/holdfasttest"
)

func TestABadOptionFailsTheTestWithItsCure(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		option holdfasttest.Option
		parts  []string
	}{
		"misspelt key":  {holdfasttest.WithConfig("\nlimit: {}"), []string{"WithConfig", "overlay-1.yaml:2", "limits"}},
		"tabs":          {holdfasttest.WithConfig("limits:\n\tmemory: 1GiB"), []string{"overlay-1.yaml:2", "tab"}},
		"store":         {holdfasttest.WithConfig("store: {url: sqlite:other.db}"), []string{"store.url", "WithMongoDB"}},
		"empty URL":     {holdfasttest.WithMongoDB(""), []string{"WithMongoDB", "empty"}},
		"other scheme":  {holdfasttest.WithMongoDB("postgres://u:hunter2@127.0.0.1"), []string{"WithMongoDB", "mongodb://"}},
		"bad option":    {holdfasttest.WithMongoDB("mongodb://u:hunter2@127.0.0.1/?maxPoolSize=many"), []string{"WithMongoDB", "maxPoolSize"}},
		"zero time-out": {holdfasttest.WithTimeout(0), []string{"WithTimeout", "above zero"}},
	} {
		t.Run(name, func(t *testing.T) {
			text := wantFatal(t, func(t testing.TB) { holdfasttest.Start(t, c.option) }, c.parts...)
			if strings.Contains(text, "hunter2") {
				t.Errorf("the password is in %q", text)
			}
		})
	}
}

func TestABadCallFailsTheTestWithItsCure(t *testing.T) {
	t.Parallel()
	site := holdfasttest.Start(t, holdfasttest.WithConfig("brokers: {a: {tenants: [1]}, b: {tenants: [1]}}"))
	site.Device(t, "1", "pump")
	wantFatal(t, func(t testing.TB) { site.Device(t, "acme", "pump") }, "acme", "UUID")
	wantFatal(t, func(t testing.TB) { site.Device(t, "2", "pump") }, "no broker serves tenant 2")
	wantFatal(t, func(t testing.TB) { site.Device(t, "1", "../pump") }, "../pump", "use letters")
	wantFatal(t, func(t testing.TB) { site.Device(t, "1", "pump") }, "open already")
	wantFatal(t, func(t testing.TB) { site.Application(t, "1", "pump") }, "the role device", "another name")
	wantFatal(t, func(t testing.TB) { site.Certificate(t, "1", "gas", "meter") }, `unknown role "meter"`, "application")
	wantFatal(t, func(t testing.TB) { site.Address(t, "c", "mqtts") }, `"c"`, "[a, b]")
	wantFatal(t, func(t testing.TB) { site.Address(t, "a", "ws") }, `"ws"`, "[mqtts]")
	wantFatal(t, func(t testing.TB) { site.StopBroker(t, "c") }, `"c"`, "[a, b]")
	wantFatal(t, func(t testing.TB) { site.StartBroker(t, "a") }, "running already")
	wantFatal(t, func(t testing.TB) { site.Databases(t) }, "SQLite", "WithMongoDB")
	wantFatal(t, func(t testing.TB) { site.WaitMessages(t, -1) }, "0 or more")
	wantFatal(t, func(t testing.TB) {
		site.Device(t, "1", "spy", func(o *client.Options) {
			o.Subscriptions = []client.Subscription{{Filter: "1/pump/#"}}
			o.Handler = func(context.Context, client.Delivery) error { return nil }
		})
	}, "spy of tenant 1 is not subscribed", "1/pump/#")
	site.StopBroker(t, "a")
	wantFatal(t, func(t testing.TB) { site.StopBroker(t, "a") }, "stopped already")
}
