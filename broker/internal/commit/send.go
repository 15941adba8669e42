package commit

import (
	"runtime"
	"slices"
	"sync"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
)

// leastShare is how many replies make another goroutine worth its start.
const leastShare = 256

// send shares the replies out among up to half of the processors, since each takes encryption and a system call.
// A round has one reply at most for a connection, so their order does not matter.
func send(replies []hub.AddressedReply) {
	senders := min(len(replies)/leastShare, runtime.GOMAXPROCS(0)/2)
	if senders <= 1 {
		sendInTurn(replies)
		return
	}
	var sending sync.WaitGroup
	for share := range slices.Chunk(replies, len(replies)/senders+1) {
		sending.Go(func() { sendInTurn(share) })
	}
	sending.Wait()
}

func sendInTurn(replies []hub.AddressedReply) {
	for i := range replies {
		replies[i].Send()
	}
}
