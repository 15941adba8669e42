package hub

import (
	"cmp"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// Why a connection has ended, where no reason code tells.
const (
	leftByDisconnect = "disconnected"
	leftAfterRefusal = "a publish was refused"
	leftAtStop       = "the broker stopped"
)

// whyEnded says in a few words why a connection ends. It never quotes the client, and cause may be nil.
func whyEnded(c *Conn, cause *wire.Error) string {
	switch {
	case cause == nil:
		return cmp.Or(c.leftBecause, "connection lost")
	case cause == silentAfterCommand, cause == ignoresCommands:
		return "no answer to a command"
	case cause.Cause == wire.LoginEnded:
		return "revoked or expired"
	}
	switch cause.Reason {
	case wire.KeepAliveTimeout:
		return "keep-alive"
	case wire.SessionTakenOver:
		return "taken over"
	case wire.AdministrativeAction:
		return "disconnected by an administrator"
	case wire.UseAnotherServer:
		return "the broker was drained"
	case wire.NotAuthorized:
		return "not authorized"
	case wire.QuotaExceeded, wire.ReceiveMaxExceeded, wire.PacketTooLarge:
		return "over a limit"
	case wire.ServerBusy:
		return "the broker was busy"
	case wire.ImplementationError:
		return "ended by the broker"
	default:
		return "protocol error"
	}
}
