package transport

import (
	"context"
	"slices"
	"sync"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
)

// commandOrder keeps commands in the order in which they were read, over all brokers. Dispatch goes on to the next
// command, perhaps through another broker, once it has given up on one that the handler may still be trying.
type commandOrder struct {
	mu      sync.Mutex
	waiting []waitingCommand
}

type waitingCommand struct {
	packet *packets.Publish
	// isFirst is closed once no command is before it.
	isFirst chan struct{}
}

func isCommand(packet *packets.Publish) bool {
	return slices.ContainsFunc(packet.Properties.User, func(u packets.User) bool { return u.Key == mqtt.PropertyCommand })
}

// add puts a delivery last, if it is a command. The channel is closed when its turn has come, and is nil for any other delivery.
func (o *commandOrder) add(packet *packets.Publish) <-chan struct{} {
	if !isCommand(packet) {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	isFirst := make(chan struct{})
	if len(o.waiting) == 0 {
		close(isFirst)
	}
	o.waiting = append(o.waiting, waitingCommand{packet, isFirst})
	return isFirst
}

// remove follows each delivery that was added, once it is handled or given up.
func (o *commandOrder) remove(d delivery) {
	if d.turn == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	i := slices.IndexFunc(o.waiting, func(w waitingCommand) bool { return w.packet == d.packet })
	o.waiting = slices.Delete(o.waiting, i, i+1)
	if i == 0 && len(o.waiting) > 0 {
		close(o.waiting[0].isFirst)
	}
}

// awaitTurn returns once the commands before this one are done, or there is no use in waiting.
func (d delivery) awaitTurn(ctx context.Context) {
	if d.turn == nil {
		return
	}
	select {
	case <-d.turn:
	case <-d.link.alive.Done():
	case <-ctx.Done():
	}
}
