package hub_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

var scriptStart = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// dispatcher is a script's dispatch worker.
type dispatcher struct {
	watch handover.Watch
	// commandIDs are the packet IDs of commands as they first appear. They are random, so scripts call them c1, c2 and so on.
	commandIDs []uint16
}

func sinceStart(nanos int64) time.Duration { return time.Unix(0, nanos).Sub(scriptStart) }

func (s *script) dispatch(w words) {
	switch w.plain[1] {
	case "watch":
		s.watchListeners(w)
	case "offer":
		s.offer(w)
	case "state", "report":
		ask := s.hub.CommandState
		if w.plain[1] == "report" {
			ask = s.hub.ReportAll
		}
		state, err := ask()
		s.note(err)
		oldest := "none"
		if state.Oldest != 0 {
			oldest = sinceStart(state.Oldest).String()
		}
		if err == nil {
			s.notes = append(s.notes, fmt.Sprintf("now=%s oldest=%s online=%d waits=%t", sinceStart(state.Now), oldest, state.Online, state.PresenceWaits))
		}
	case "stop":
		s.hub.ReportStop()
	default:
		s.t.Fatalf("unknown command %v", w.plain)
	}
}

func (s *script) watchListeners(w words) {
	watch := &s.dispatcher.watch
	watch.Terms[0] = uint64(w.number("term", 1))
	changes, _, err := s.hub.Listeners(*watch)
	s.note(err)
	if err != nil {
		return
	}
	watch.Run, watch.Revision = changes.Run, changes.Revision
	if changes.Reset {
		s.notes = append(s.notes, "reset")
	}
	for _, l := range changes.Listeners {
		line := fmt.Sprint(l.Connection, " ", l.Name, " ", strings.Join(l.Filters, ","), " ", l.Token, " ", l.Outcome)
		if l.Gone {
			line += " gone"
		}
		s.notes = append(s.notes, strings.Join(strings.Fields(line), " "))
	}
}

func (s *script) offer(w words) {
	m := messageOf(w, w.plain[3], w.plain[4])
	o := handover.Offer{
		Connection: uint64(w.parse(w.plain[2])), Token: cmp.Or(w.options["token"], w.plain[4]),
		Partition: int(w.number("partition", 0)), Term: uint64(w.number("term", 1)),
		NotAfter: scriptStart.Add(time.Duration(w.number("until", 1_000_000)) * time.Second).UnixNano(), Show: w.has("show"),
		Topic: m.Topic, Payload: m.Payload, QoS: m.QoS, Retain: m.Retain, Expiry: m.Expiry, ResponseTopic: w.options["response"],
	}
	for name, value := range wire.UserProperties(w.users) {
		o.Properties = append(o.Properties, handover.Property{Name: string(name), Value: string(value)})
	}
	receipt, err := s.hub.Offer(handover.Batch{Run: s.dispatcher.watch.Run, Offers: []handover.Offer{o}})
	s.note(err)
	if receipt.Overtaken > 0 {
		s.notes = append(s.notes, "overtaken")
	}
}

func (s *script) nameID(id uint16) string {
	known := &s.dispatcher.commandIDs
	if id >= 1<<15 && s.config.Commands.On() && !slices.Contains(*known, id) {
		*known = append(*known, id)
	}
	if i := slices.Index(*known, id); i >= 0 {
		return "c" + strconv.Itoa(i+1)
	}
	return strconv.Itoa(int(id))
}

func (s *script) parseID(w words, text string) uint16 {
	if number, isCommands := strings.CutPrefix(text, "c"); isCommands {
		return s.dispatcher.commandIDs[w.parse(number)-1]
	}
	return uint16(w.parse(text))
}

// describePayload shortens a report of devices.
func (s *script) describePayload(m *received) string {
	if m.topic != mqtt.PresenceTopic {
		return cmp.Or(strings.TrimRight(m.payload, "."), "-")
	}
	var report presence.Report
	must(s.t, json.Unmarshal([]byte(m.payload), &report))
	var sightings []string
	for _, d := range report.Sightings {
		text := d.Name + " offline"
		if d.Online {
			text = d.Name + " online as " + d.ClientID
		}
		if d.LeftAt != 0 {
			text += fmt.Sprintf(", left at %s: %s", sinceStart(d.LeftAt), d.LeftBecause)
		}
		if d.LastMessage != 0 {
			text += fmt.Sprintf(", message at %s", sinceStart(d.LastMessage))
		}
		sightings = append(sightings, "["+text+"]")
	}
	return strings.Join(sightings, " ")
}
