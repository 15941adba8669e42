package hub_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func (r *rig) inLoop(run func(*hub.Hub)) error {
	run(r.hub)
	return nil
}

func TestAPageOfSessionsIsTheLatestAndNoMore(t *testing.T) {
	r := openRig(t)
	for i := range 200 {
		r.join("7", "app", wire.Connect{ClientID: fmt.Sprint(i)})
		r.wait(time.Millisecond)
	}
	page, err := new(hub.Lister).Sessions(r.inLoop, model.SessionPageQuery{Limit: 3})
	must(t, err)
	var ids []string
	for _, s := range page.Sessions {
		ids = append(ids, s.ClientID)
	}
	if fmt.Sprint(ids) != "[199 198 197]" || page.Matched != 200 || page.Warned != 200 {
		t.Errorf("got %v of %d, %d with a warning", ids, page.Matched, page.Warned)
	}
}

func TestASessionThatEndsWhileItsPageIsCutLeavesNoGap(t *testing.T) {
	r := openRig(t)
	p := r.join("7", "app", wire.Connect{ClientID: "a"})
	p.subscribe(1, "7/#")
	page, err := new(hub.Lister).Sessions(func(run func(*hub.Hub)) error {
		run(r.hub)
		p.leave()
		return nil
	}, model.SessionPageQuery{})
	if err != nil || len(page.Sessions) != 1 || page.Sessions[0].Connected {
		t.Errorf("got %+v, error %v", page, err)
	}
}

func TestConsumersKeepTheirPagesWhileTheirLagChanges(t *testing.T) {
	r := openRig(t)
	seek := func(request model.SeekRequest) {
		request.Channel, request.Discard = "telemetry", true
		r.round(func() {
			_, err := r.hub.Seek(request, "root")
			must(t, err)
		})
	}
	publisher, want := r.join("7", "publisher", persistent("p")), []string{"telemetry"}
	for i := range 9 {
		r.round(func() { publisher.sendPublish(1, "7/d/telemetry", nil) })
		want = append(want, fmt.Sprint("reader-", i))
		reader := r.join("7", "app", persistent(want[i+1]))
		reader.subscribe(1, "7/#")
		reader.leave()
		seek(model.SeekRequest{Client: want[i+1], To: fmt.Sprint(i)})
	}
	seek(model.SeekRequest{Route: "telemetry", To: "end"})

	var lister hub.Lister
	var got []string
	query := model.ChannelPageQuery{Walk: model.Walk{ID: 1}, Limit: 3}
	for more := true; more && query.Offset < 30; query.Offset += query.Limit {
		page, err := lister.Channels(r.inLoop, query)
		must(t, err)
		for _, c := range page.Channels[0].Consumers {
			got = append(got, c.Name)
		}
		more, query.Walk.Resumes = page.More, true
		seek(model.SeekRequest{Client: "reader-0", To: "end"})
		seek(model.SeekRequest{Client: "reader-8", To: "floor"})
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if page, err := new(hub.Lister).Channels(r.inLoop, query); err != nil || !page.Forgotten {
		t.Error("a broker that has restarted does not say that it lacks the order")
	}
}
