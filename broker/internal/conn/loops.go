package conn

import (
	"net"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/poll"
)

// polledSocket is a socket in an event loop. poll.Socket describes the methods.
type polledSocket interface {
	net.Conn
	Watch(watcher poll.Watcher)
	Park() bool
	HasUnsent() bool
	Flush(patience time.Duration) error
}
