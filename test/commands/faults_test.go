//go:build long && unix

package commands

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// fault is something that goes wrong for a time.
type fault struct {
	name        string
	length      time.Duration
	begin, mend func()
}

// victim is a node or mongod.
type victim interface {
	Kill()
	Start()
	Signal(os.Signal)
}

func kill(name string, v victim, length time.Duration) fault {
	return fault{"kill " + name, length, v.Kill, v.Start}
}

func freeze(name string, v victim, length time.Duration) fault {
	return fault{"freeze " + name, length, func() { v.Signal(syscall.SIGSTOP) }, func() { v.Signal(syscall.SIGCONT) }}
}

func cut(name string, length time.Duration, cables ...*cable) fault {
	each := func(do func(*cable)) func() {
		return func() {
			for _, c := range cables {
				do(c)
			}
		}
	}
	return fault{"cut " + name, length, each((*cable).cut), each((*cable).mend)}
}

// cable is one process's way to one broker's admin API. While it is cut it holds bytes back and closes nothing, so
// neither end is told, and what was sent arrives late.
type cable struct {
	address string
	// carried counts its writes, to show that it is the way that is used.
	carried atomic.Int64

	mutex sync.Mutex
	// mended is nil unless it is cut.
	mended chan struct{}
}

func (f *fixture) newCable(broker string) *cable {
	c := new(cable)
	target := f.Config().Brokers[broker].Admin
	c.address = testenv.Relay(f.t, func() (net.Conn, error) { return net.Dial("tcp", target) }, func(client, server net.Conn) (up, down func()) {
		return func() { c.carry(server, client) }, func() { c.carry(client, server) }
	})
	f.t.Cleanup(c.mend)
	return c
}

func (c *cable) carry(to io.WriteCloser, from io.Reader) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		count, err := from.Read(buffer)
		c.awaitMended()
		if err != nil {
			return
		}
		if _, err := to.Write(buffer[:count]); err != nil {
			return
		}
		c.carried.Add(1)
	}
}

func (c *cable) awaitMended() {
	c.mutex.Lock()
	mended := c.mended
	c.mutex.Unlock()
	if mended != nil {
		<-mended
	}
}

func (c *cable) cut() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.mended = make(chan struct{})
}

func (c *cable) mend() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.mended != nil {
		close(c.mended)
	}
	c.mended = nil
}

// cabled is a node that reaches brokers through cables, by the brokers' names.
type cabled struct {
	*site.Node
	cables map[string]*cable
}

func (f *fixture) startCabled(role site.Role, name string, brokers ...string) cabled {
	cables := map[string]*cable{}
	var overlay strings.Builder
	overlay.WriteString("brokers:\n")
	for _, broker := range brokers {
		cables[broker] = f.newCable(broker)
		fmt.Fprintf(&overlay, "  %s: {admin_url: 'https://%s'}\n", broker, cables[broker].address)
	}
	return cabled{f.StartWith(role, name, overlay.String()), cables}
}

// lane is faults that follow each other. Those of different lanes overlap.
type lane struct {
	faults []fault
	// began is zero between two faults.
	began time.Time
	// due is when the first fault begins or ends.
	due time.Time
}

// calm is the time between two faults of a lane.
const calm = 2 * time.Second

func newLane(random *rand.Rand, faults ...fault) *lane {
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return &lane{faults: faults, due: time.Now().Add(calm)}
}

// remaining is how long the lane would still take if each step were on time.
func (l *lane) remaining() time.Duration {
	if len(l.faults) == 0 {
		return 0
	}
	remaining := max(time.Until(l.due), 0)
	if l.began.IsZero() {
		remaining += l.faults[0].length
	}
	for _, next := range l.faults[1:] {
		remaining += calm + next.length
	}
	return remaining
}

// step begins or mends a fault, if one is due.
func (f *fixture) step(l *lane) {
	// A fault waits a while for commands to be moving, so that it meets some in flight.
	const moving, longestWait = 50 * time.Millisecond, 2 * time.Second
	if len(l.faults) == 0 || time.Now().Before(l.due) {
		return
	}
	next := l.faults[0]
	switch {
	case !l.began.IsZero():
		next.mend()
		f.log.Mended(next.name, l.began)
		f.t.Logf("%s to %s: %s", l.began.UTC().Format("15:04:05.000"), time.Now().UTC().Format("15:04:05.000"), next.name)
		l.faults, l.began, l.due = l.faults[1:], time.Time{}, time.Now().Add(calm)
	case time.Since(f.log.LastReceipt()) < moving || time.Since(l.due) > longestWait:
		l.began = time.Now()
		next.begin()
		l.due = time.Now().Add(next.length)
	}
}

// inflict goes through the lanes, and tells progress which share of them is done.
func (f *fixture) inflict(lanes []*lane, progress func(share float64)) {
	remaining := func() (longest time.Duration) {
		for _, l := range lanes {
			longest = max(longest, l.remaining())
		}
		return longest
	}
	whole := remaining()
	for slices.ContainsFunc(lanes, func(l *lane) bool { return len(l.faults) > 0 }) {
		for _, l := range lanes {
			f.step(l)
		}
		progress(1 - float64(remaining())/float64(whole))
		time.Sleep(10 * time.Millisecond)
	}
}
