//go:build !nopoll

package conn

import (
	"log/slog"
	"net"
	"runtime"

	"github.com/holdfast-mqtt/holdfast/broker/internal/poll"
)

// eventLoops read the connections that have signed in. They get half of the processors, as the sending of replies does.
type eventLoops struct{ group *poll.Group }

func startEventLoops(logger *slog.Logger) eventLoops {
	group, err := poll.Start(max(runtime.GOMAXPROCS(0)/2, 1))
	if err != nil {
		logger.Warn("cannot use epoll, so each connection takes a goroutine, and more time and memory", "error", err)
	}
	return eventLoops{group}
}

// adopt returns nil if the socket has to stay with a goroutine of its own.
func (l eventLoops) adopt(socket net.Conn) polledSocket {
	tcp, isTCP := socket.(*net.TCPConn)
	if !isTCP || l.group == nil {
		return nil
	}
	polled, err := l.group.Adopt(tcp)
	if err != nil {
		return nil
	}
	return polled
}

func (l eventLoops) stop() {
	if l.group != nil {
		l.group.Stop()
	}
}
