//go:build !nopoll

package broker_test

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// It runs alone, since it looks at all goroutines of the process.
func TestAnIdleConnectionHasNoGoroutine(t *testing.T) {
	authority := brokertest.NewAuthority(t)
	s := site{brokertest.Start(t, authority, nil), t, authority}
	var clients []*rawClient
	for i := range 5 {
		clients = append(clients, s.application(fmt.Sprint("idle-", i)))
	}
	stacks := make([]byte, 8<<20)
	for _, c := range clients {
		testenv.Eventually(t, "every connection to be parked", func() bool {
			return !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("conn.(*client)"))
		})
		if reason := c.publish("7/a/telemetry", "m"); reason != 0 {
			t.Errorf("got 0x%02X", reason)
		}
	}
}
