//go:build long

package console

import (
	"net/http"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

func TestLongPagesDuringAnOutage(t *testing.T) {
	s := site.NewWithoutDatabase(t, `store: {url: "mongodb://`+brokertest.FreeAddress(t)+`/holdfast?serverSelectionTimeoutMS=200"}`)
	s.Start(site.Broker, "a")
	s.StartConsole()
	s.AwaitReady()
	link := linkPattern.FindStringSubmatch(string(s.Run("console", "link")))
	f := fixture{s, newBrowser(t, link[1]), link[2]}
	boiler := f.connect("a", "boiler-7", "device", "boiler-7")
	f.send(boiler, "1/boiler-7/telemetry", tracedID, map[string]any{})
	f.send(boiler, "2/other", newID(), map[string]any{})

	f.open(f.link, "Degraded", "The database is not usable", "Broker b: no answer", "1 waiting")
	f.inspect("outage-overview")
	f.open("/drops", "Broker b did not answer", "1 drop in 1 entry")
	f.inspect("outage-drops")
	for _, page := range []string{"/analytics", "/traffic", "/sessions", "/channels", "/credentials"} {
		f.open(page, "Broker b")
	}
	f.open("/trace?tenant=1&id="+tracedID, "Broker b", "1 copy")
	f.inspect("outage-trace")
	f.provokes(http.StatusServiceUnavailable)
	f.open("/messages", "The database did not answer")
	f.open("/failed", "The database did not answer")
	f.open("/processors", "The database did not answer")
}
