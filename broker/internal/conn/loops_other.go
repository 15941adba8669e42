//go:build !linux || nopoll

package conn

import (
	"log/slog"
	"net"
)

// eventLoops are only for Linux. Here each connection keeps its goroutine. The tag nopoll lets Linux test that too.
type eventLoops struct{}

func startEventLoops(*slog.Logger) eventLoops { return eventLoops{} }

func (eventLoops) adopt(net.Conn) polledSocket { return nil }

func (eventLoops) stop() {}
