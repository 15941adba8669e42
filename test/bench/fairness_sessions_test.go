package bench

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// enoughRefusals ends a load that the broker has begun to refuse: more of it would add no state.
const enoughRefusals = 200

func commandFilter(session, number int) string {
	return fmt.Sprintf("%s/%d-%d/commands", noisyTenant, session, number)
}

// publishToOfflineGroups has each byte match 100,000 groups, none of which can take it.
func publishToOfflineGroups(t *trial) {
	const topic = noisyTenant + "/crowd"
	// The groups fill the tenant's quota, after which no new session gets in.
	sender := t.connect(t.client(noisyTenant, "sender", "application"))
	conns := t.connectAll(t.clients(100, "application"))
	t.subscribeAll(conns, scaled(subscriptionsEach), 0, func(session, number int) string {
		return fmt.Sprintf("$share/%d-%d/%s", session, number, topic)
	})
	for _, conn := range conns {
		conn.Close()
	}
	t.offerSteadily(sender, 100, func(_ int, packetID uint16) io.WriterTo {
		return publishPacket(packetID, topic, []byte{1})
	})
}

// leaveSessions has one certificate leave sessions that are full of subscriptions.
func leaveSessions(t *trial) {
	clients := sessionsOf(t.client(noisyTenant, "hoarder", "application"), scaled(1909))
	t.visitUntilRefused("sessions and subscriptions", clients, func(ctx context.Context, conn *load.Conn, session int) (load.Tally, error) {
		defer conn.Close()
		return conn.Offer(ctx, subscription(session, subscriptionsEach, 1, commandFilter))
	})
}

// leaveWills has 100 certificates share the wills, since one would mostly wait for its rate of bytes.
func leaveWills(t *trial) {
	will := &load.Will{Topic: noisyTenant + "/wills", Payload: make([]byte, 60_000), Delay: time.Hour}
	t.visitUntilRefused("wills", t.clientsWithWill(scaled(13_000), will), func(_ context.Context, conn *load.Conn, _ int) (load.Tally, error) {
		conn.Drop()
		return load.Tally{Granted: 1}, nil
	})
}

func (t *trial) clientsWithWill(count int, will *load.Will) []load.Client {
	owners := t.clients(100, "application")
	clients := make([]load.Client, count)
	for i := range clients {
		clients[i] = owners[i%len(owners)]
		clients[i].ID, clients[i].Will = fmt.Sprint("session-", i), will
	}
	return clients
}

// visit is what a client does once it is connected. It ends the connection.
type visit func(ctx context.Context, conn *load.Conn, session int) (load.Tally, error)

// visitOnce counts a CONNECT that is over a quota as a refusal.
func visitOnce(ctx context.Context, client load.Client, session int, do visit) (load.Tally, error) {
	conn, err := load.Dial(ctx, client)
	if load.OverQuota(err) {
		return load.Tally{Refused: 1}, nil
	}
	if err != nil {
		return load.Tally{}, err
	}
	return do(ctx, conn, session)
}

// visitUntilRefused connects each client in turn, until all have been there or enough have met a refusal.
func (t *trial) visitUntilRefused(what string, clients []load.Client, do visit) {
	var finished, refused atomic.Int64
	tally := t.runTasks(loadLimit, len(clients), 8, func(ctx context.Context, session int) (load.Tally, error) {
		if refused.Load() >= enoughRefusals {
			return load.Tally{}, nil
		}
		tally, err := visitOnce(ctx, clients[session], session, do)
		if err == nil {
			finished.Add(1)
			refused.Add(int64(min(tally.Refused, 1)))
		}
		return tally, err
	})
	t.wantLoad(what, tally, finished.Load() == int64(len(clients)) || refused.Load() > 0)
}

// expireSessions has sessions that are full of subscriptions end in the same second.
func expireSessions(t *trial) {
	clients := t.clients(scaled(300), "application")
	for i := range clients {
		clients[i].SessionExpiry = time.Second
	}
	before := t.broker.Status().Sessions
	conns := t.connectAll(clients)
	t.subscribeAll(conns, subscriptionsEach, 1, commandFilter)
	for _, conn := range conns {
		conn.Drop()
	}
	time.Sleep(time.Second)
	testenv.Eventually(t, "the sessions to expire", func() bool { return t.broker.Status().Sessions <= before })
	time.Sleep(time.Second) // for what the broker clears away afterwards
}

// expireWills has the delays of many wills end in the same second.
func expireWills(t *trial) {
	will := &load.Will{Topic: noisyTenant + "/wills", Payload: make([]byte, 10_000), Delay: time.Second}
	watcher := t.connect(t.client(noisyTenant, "watcher", "application"))
	must(t.B, watcher.Subscribe(t.Context(), will.Topic, 1))
	conns := t.connectAll(t.clientsWithWill(scaled(3000), will))
	for _, conn := range conns {
		conn.Drop()
	}
	must(t.B, watcher.Consume(t.Context(), len(conns)))
	target.Note(t.label("wills published"), "%.0f", float64(len(conns)))
}

// reconnect resumes sessions again and again. Each of their filters overlaps the channels.
func reconnect(t *trial) {
	clients := t.clients(20, "application")
	t.subscribeAll(t.connectAll(clients), scaled(subscriptionsEach), 1, func(session, number int) string {
		return fmt.Sprintf("%s/%d-%d/#", noisyTenant, session, number)
	})
	leave := func(_ context.Context, conn *load.Conn, _ int) (load.Tally, error) {
		conn.Close()
		return load.Tally{Granted: 1}, nil
	}
	tally := t.runTasks(*window, len(clients), len(clients), func(ctx context.Context, session int) (sum load.Tally, err error) {
		for err == nil && ctx.Err() == nil {
			var tally load.Tally
			tally, err = visitOnce(ctx, clients[session], session, leave)
			sum.Add(tally)
		}
		return sum, err
	})
	t.wantLoad("reconnects", tally, tally.Granted > len(clients))
}

// neverRead sends each subscriber more than its socket and its buffer hold. Half of them are on a channel.
func neverRead(t *trial) {
	topics := []string{noisyTenant + "/news", historyTopic(noisyTenant, 0)}
	conns := t.connectAll(t.clients(scaled(300), "application"))
	t.subscribeAll(conns, 1, 0, func(session, _ int) string { return topics[session%2] })
	payload := make([]byte, 32_000)
	t.offerSteadily(t.connect(t.client(noisyTenant, "sender", "application")), 200, func(number int, packetID uint16) io.WriterTo {
		return publishPacket(packetID, topics[number%2], payload)
	})
}
