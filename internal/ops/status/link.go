package status

import (
	"fmt"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// link is one broker's view of its link to another. The broker's own warnings say what is wrong with it.
type link struct {
	from string
	model.LinkPeer
}

func (r Report) links() (links []link) {
	for _, broker := range r.Brokers {
		for _, peer := range broker.Link {
			links = append(links, link{broker.Name, peer})
		}
	}
	return links
}

func (link) Header() []string {
	return []string{"LINK FROM", "TO", "STATE", "ITS FILTERS", "FORWARDED", "MISSED", "ITS CLOCK"}
}

func (l link) Cells() []string {
	state, clock := down, ""
	if l.Up {
		state, clock = "up", fmt.Sprintf("%+.3fs", l.ClockAheadSeconds)
	}
	if l.Up && l.CatchingUp {
		state = "catching up"
	}
	return []string{l.from, l.Broker, state, strconv.Itoa(l.Filters), strconv.FormatUint(l.Forwarded, 10), strconv.FormatUint(l.Missed, 10), clock}
}
