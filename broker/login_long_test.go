//go:build long

package broker_test

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func TestLongClientsThatStallBeforeSigningInAreCutOff(t *testing.T) {
	t.Parallel()
	s := startLogins(t, config.Auth{}, config.AuthSCRAM, config.AuthAnonymous)
	bystander := s.try(presented{})
	var clients sync.WaitGroup
	stall := func(name string, conn net.Conn, opening string, drips bool) {
		_, err := conn.Write([]byte(opening))
		must(t, err)
		clients.Go(func() {
			defer func() { _ = conn.Close() }()
			if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%s: the connection is still open after %s", name, patience)
			}
		})
		clients.Go(func() {
			for ; drips && err == nil; _, err = conn.Write([]byte{0}) {
				time.Sleep(200 * time.Millisecond) // the drip's pace
			}
		})
	}
	stall("no handshake", dial(t, s.Addr(), nil).conn, "", false)
	stall("a dripping handshake", dial(t, s.Addr(), nil).conn, "\x16\x03\x01\x20\x00", true)
	stall("no CONNECT", s.dialWith(presented{}).conn, "", false)
	stall("a dripping CONNECT", s.dialWith(presented{}).conn, "\x10\xFF\x7F", true)
	stall("half an exchange", s.beginExchange(sha256Mechanism, "n,,n=u,r=nonce").conn, "", false)
	stall("a dripping AUTH", s.beginExchange(sha256Mechanism, "n,,n=u,r=nonce").conn, "\xF0\xFF\x7F", true)
	clients.Wait()
	bystander.goesOn()
	s.Stop()
	if got := strings.Count(s.Logs(), "did not sign in within"); got != 6 {
		t.Errorf("the log names %d of the 6", got)
	}
}
