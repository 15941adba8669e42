//go:build long && unix

package link

import (
	"testing"

	"github.com/holdfast-mqtt/holdfast/holdfasttest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// Its brokers learn each other's ports only once they run.
func TestLongASiteInAUsersTestHasTheLinkFromItsStart(t *testing.T) {
	site := holdfasttest.Start(t, holdfasttest.WithConfig("link: true"))
	on := func(broker string) *client {
		return connect(t, site.Address(t, broker, "mqtts"), site.Certificate(t, "1", "on-"+broker, "application").TLS, "on-"+broker)
	}
	a, b := on("a"), on("b").subscribe("1/x")
	a.retain("1/x", "one")
	b.await(1)

	site.StopBroker(t, "b")
	a.retain("1/x", "two")
	site.StartBroker(t, "b")
	b = on("b").subscribe("1/x")
	testenv.Eventually(t, "the new value", func() bool { return b.values()["1/x"] == "two" })
}
