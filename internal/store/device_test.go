package store

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
)

// life is what two brokers report of a device, with the runs that have ended and when.
type life struct {
	views  []DeviceView
	ended  map[presence.Run]time.Time
	online bool
}

func randomLife(random *rand.Rand) life {
	l := life{ended: map[presence.Run]time.Time{}}
	now := time.Unix(1790000000, 0)
	current := []DeviceView{{Run: "a/0"}, {Run: "b/0"}}
	for range 1 + random.IntN(12) {
		now = now.Add(time.Second)
		view := &current[random.IntN(2)]
		if random.IntN(4) == 0 {
			l.ended[view.Run] = now
			*view = DeviceView{Run: view.Run + "0"}
		}
		view.At = now.UnixNano()
		switch {
		case !view.Online:
			view.Online, view.ConnectedAt, view.Address = true, view.At, now.String()
		case random.IntN(2) == 0:
			view.LastMessage = view.At
		default:
			view.Online, view.LeftAt, view.LeftBecause = false, view.At, now.String()
		}
		l.views = append(l.views, *view)
	}
	l.online = current[0].Online || current[1].Online
	return l
}

func (l life) fold() (d Device) {
	for _, view := range l.views {
		d.Merge(view)
	}
	for run, at := range l.ended {
		d.Lose(run, at)
	}
	return d
}

func TestSightingsGiveOneDeviceInAnyOrder(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := randomLife(random)
		inOrder := l.fold()
		if inOrder.Online != l.online || len(inOrder.Views) > 4 {
			t.Fatalf("seed %d: the device is %#v, and should be online: %t", seed, inOrder, l.online)
		}
		l.views = append(l.views, l.views...)
		random.Shuffle(len(l.views), func(i, j int) { l.views[i], l.views[j] = l.views[j], l.views[i] })
		if shuffled := l.fold(); !reflect.DeepEqual(shuffled, inOrder) {
			t.Fatalf("seed %d:\n got %#v\nwant %#v", seed, shuffled, inOrder)
		}
	}
}

func TestALostRunLeavesADeviceToItsOtherBroker(t *testing.T) {
	var d Device
	d.Lose("a/1", time.Unix(5, 0)) // a device that was removed meanwhile
	d.Merge(DeviceView{"a/1", presence.Sighting{At: 1e9, ConnectedAt: 1e9, Online: true}})
	d.Merge(DeviceView{"b/1", presence.Sighting{At: 2e9, ConnectedAt: 2e9, Online: true}})
	d.Lose("b/1", time.Unix(5, 0))
	if !d.Online || d.Broker != "a" || d.Since.Unix() != 1 {
		t.Errorf("with one broker left, it is %#v", d)
	}
	d.Lose("a/1", time.Unix(7, 0))
	if d.Online || d.Since.Unix() != 7 || d.LeftBecause != presence.BrokerLost {
		t.Errorf("with none, it is %#v", d)
	}
	d.Merge(DeviceView{"a/2", presence.Sighting{At: 1, ConnectedAt: 1, Online: true}})
	if !d.Online {
		t.Error("a broker whose clock was put back cannot bring it online")
	}
}
