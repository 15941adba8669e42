package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
)

// channelRecords take about 62 MB.
const channelRecords = 200_000

func historyDevices() int { return scaled(3000) }

func historyTopic(tenant string, device int) string {
	return tenant + "/" + deviceName(device) + "/history"
}

// recordsEach is one device's share of a channel of about so many records.
func recordsEach(records int) int { return max(1, scaled(records)/historyDevices()) }

// fillHistory deals records out to the devices' topics in turn.
func fillHistory(tenant string, records int) func(*trial) {
	return func(t *trial) {
		devices := historyDevices()
		t.fill(tenant, devices*recordsEach(records), false, func(number int) string { return historyTopic(tenant, number%devices) })
	}
}

// fill publishes payloads that cannot be compressed, and takes no refusal.
func (t *trial) fill(tenant string, count int, retain bool, topic func(number int) string) {
	t.Helper()
	tally, err := t.connect(t.client(tenant, "filler", "application")).Offer(t.Context(), randomPublishes(count, retain, topic))
	must(t.B, err)
	if tally.Granted != count {
		t.Fatalf("the broker took %d of %d messages", tally.Granted, count)
	}
}

func randomPublishes(count int, retain bool, topic func(number int) string) load.Requests {
	payload := make([]byte, payloadBytes)
	return load.Requests{Count: count, InFlight: 1000, Packet: func(number int, packetID uint16) io.WriterTo {
		_, _ = rand.Read(payload) // It never fails.
		publish := publishPacket(packetID, topic(number), payload)
		publish.Retain = retain
		return publish
	}}
}

// replayPeaks has the broker's peak memory in Replay, by the name of the limits.
var replayPeaks = map[string]float64{}

func replay(t *trial) {
	took := readOwnTopics(t, channelRecords, 20*time.Second)
	target.Under(t.B, t.label("every device has its records after"), "%.1f s", took, 10)
	replayPeaks[t.limits.name] = peakMemory(t.B, t.broker)
}

func replayTenfold(t *trial) {
	peak, measured := replayPeaks[t.limits.name]
	if !measured {
		t.Fatal("this case compares its memory with that of Replay; select both, as -bench Fairness/Replay does")
	}
	// This case is about memory. It takes over ten times as long, since the journal's cache holds less of the channel.
	took := readOwnTopics(t, 10*channelRecords, 200*time.Second)
	target.Note(t.label("every device has its records after"), "%.1f s", took)
	target.Under(t.B, t.label("the peak memory against Replay's"), "%.2f times", peakMemory(t.B, t.broker)/peak, 1.25)
}

// readOwnTopics connects the devices, and returns the seconds from their first SUBSCRIBE to their last record.
func readOwnTopics(t *trial, records int, limit time.Duration) float64 {
	each := recordsEach(records)
	conns := t.connectAll(t.clients(historyDevices(), "device"))
	began := time.Now()
	tally := t.runTasks(limit, len(conns), len(conns), func(ctx context.Context, device int) (load.Tally, error) {
		if err := conns[device].Subscribe(ctx, historyTopic(noisyTenant, device), 1); err != nil {
			return load.Tally{}, err
		}
		if err := conns[device].Consume(ctx, each); err != nil {
			return load.Tally{}, err
		}
		return load.Tally{Granted: 1}, nil
	})
	if tally.Granted < len(conns) {
		t.Errorf("after %s, %d of %d devices have all their records", limit, tally.Granted, len(conns))
	}
	return time.Since(began).Seconds()
}

// subscribeGroups starts 10,000 groups at the floor of a channel that has nothing for them.
func subscribeGroups(t *trial) {
	const sessions = 10
	conns := t.connectAll(sessionsOf(t.client(noisyTenant, "grouper", "application"), sessions))
	began := time.Now()
	t.subscribeAll(conns, scaled(subscriptionsEach), 1, func(session, number int) string {
		return fmt.Sprintf("$share/%d-%d/%s/#", session, number, noisyTenant)
	})
	time.Sleep(*window - time.Since(began))
}

// seekByTime has consumers jump about in a channel, in which each looks for one device's records.
func seekByTime(t *trial) {
	conns := t.connectAll(t.clients(20, "application"))
	t.subscribeAll(conns, 1, 1, func(session, _ int) string { return historyTopic(noisyTenant, session) })
	filling := t.filledAt.Sub(t.fillingAt)
	tally := t.offerFromAll(conns, load.Requests{Count: endless, InFlight: 10, Packet: func(number int, packetID uint16) io.WriterTo {
		at := t.fillingAt.Add(filling * time.Duration(number*37%100) / 100)
		return publishPacket(packetID, "$holdfast/seek/history", []byte(at.UTC().Format(time.RFC3339Nano)))
	}})
	t.wantLoad("seeks", tally, tally.Granted+tally.Refused > len(conns))
}
