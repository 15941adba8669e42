package commit

import (
	"runtime"
	"testing"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
)

type countingLink struct{ replies int }

func (l *countingLink) Send(hub.Reply) { l.replies++ }
func (*countingLink) Backlog() int     { return 0 }

func TestEachReplyIsSentOnceHoweverTheyAreShared(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	for _, count := range []int{0, 1, 2 * leastShare, 10*leastShare + 3} {
		links := make([]countingLink, count)
		replies := make([]hub.AddressedReply, count)
		for i := range replies {
			replies[i].To = &links[i]
		}
		send(replies)
		for i, link := range links {
			if link.replies != 1 {
				t.Fatalf("reply %d of %d was sent %d times", i, count, link.replies)
			}
		}
	}
}
