package rates

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// steady is the nth sample of two brokers that each pass on 10 messages a second.
func steady(n int) sample {
	at, count := noon.Add(time.Duration(n)*Interval), uint64(1000+50*n)
	s := sample{at: at, store: countersOf(store.Stats{Messages: 2 * int64(count)}, at)}
	for _, name := range []string{"a", "b"} {
		routes := []model.RouteStatus{{Name: "telemetry", Position: count}, {Name: config.CommandsRoute, Position: count}}
		s.brokers = append(s.brokers, fleet.Answer[model.Status]{Broker: name, Value: model.Status{StartedAt: noon, Received: count, Routes: routes}})
	}
	return s
}

func TestWhatIsNotKnownIsAGap(t *testing.T) {
	const (
		brokers, stored = `"received":20,"dropped":0,"read":20`, `"queued":20,"processed":20,"stored":20`
		well, inPart    = brokers + "," + stored, `"receivedInPart":10,` + stored
	)
	for name, test := range map[string]struct {
		// change applies to the second of four samples.
		change func(*sample)
		want   [3]string
	}{
		"all is well":       {func(*sample) {}, [3]string{well, well, well}},
		"a broker is away":  {func(s *sample) { s.brokers[1] = fleet.Answer[model.Status]{Broker: "b", Err: errors.New("refused")} }, [3]string{inPart, inPart, well}},
		"a broker restarts": {func(s *sample) { s.brokers[1].Value = model.Status{StartedAt: s.at, Received: 3} }, [3]string{inPart, inPart, well}},
		"no store":          {func(s *sample) { s.store = nil }, [3]string{brokers, brokers, well}},
		"a count goes back": {func(s *sample) { s.store = countersOf(store.Stats{Messages: 5}, s.at) }, [3]string{brokers, brokers, well}},
		"retention":         {func(s *sample) { s.store = countersOf(store.Stats{Messages: 100, Pruned: 2000}, s.at) }, [3]string{well, well, well}},
	} {
		var history History
		for n := range 4 {
			s := steady(n)
			if n == 1 {
				test.change(&s)
			}
			history.add(s)
		}
		var got [3]string
		for i, point := range history.After(time.Time{}) {
			text, _ := json.Marshal(point)
			_, got[i], _ = strings.Cut(strings.TrimSuffix(string(text), "}"), ",")
		}
		if got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestAHistoryKeepsOneHour(t *testing.T) {
	var history History
	for n := range 1000 {
		history.add(steady(n))
	}
	if all, latest := history.After(time.Time{}), history.After(steady(997).at); len(all) != int(Window/Interval) || len(latest) != 2 {
		t.Errorf("%d points, and %d after the third from the end", len(all), len(latest))
	}
	for _, n := range []int{1100, 900} { // the process stands still, and then the clock is set back
		history.add(steady(n))
		if points := history.After(steady(n - 1).at); len(points) != 1 || points[0] != (Point{At: steady(n).at}) {
			t.Errorf("after a jump to sample %d: %+v", n, points)
		}
	}
}
