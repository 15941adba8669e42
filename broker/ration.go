package broker

import (
	"net"
	"runtime"
)

// ration keeps handshakes to half of the processors, so that open connections do not wait behind
// thousands of them. It holds a token for each that is computing.
type ration chan struct{}

func newRation() ration { return make(ration, max(runtime.GOMAXPROCS(0)/2, 1)) }

// queue returns once those that are waiting now have had their turn. A new handshake that starts
// only then leaves the others time to finish, however slow the machine is.
func (r ration) queue() {
	r <- struct{}{}
	<-r
}

// rationed is a socket whose reader holds a token from each read to its next read or write. So a
// client that stalls holds none.
type rationed struct {
	net.Conn
	ration  ration // nil after the handshake
	holding bool
}

func (c *rationed) Read(buffer []byte) (int, error) {
	c.release()
	n, err := c.Conn.Read(buffer)
	if c.ration != nil && n > 0 {
		c.ration <- struct{}{}
		c.holding = true
	}
	return n, err
}

func (c *rationed) Write(data []byte) (int, error) {
	c.release()
	return c.Conn.Write(data)
}

func (c *rationed) release() {
	if c.holding {
		c.holding = false
		<-c.ration
	}
}

func (c *rationed) endHandshake() {
	c.release()
	c.ration = nil
}
