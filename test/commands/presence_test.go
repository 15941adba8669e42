//go:build long && unix

package commands

import (
	"context"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// idle connects a device that sends nothing more, so it keeps its connection through any silence of its broker.
func (f *fixture) idle(name string, on way) *device {
	f.t.Helper()
	d := f.newDevice(name, kind{qos: 1})
	testenv.Eventually(f.t, name+" to connect", func() bool {
		c, err := d.login.dial(f.t.Context(), f.addresses[on])
		if err == nil {
			f.t.Cleanup(c.drop)
		}
		return err == nil
	})
	return d
}

func TestLongALostBrokersDevicesGoOffline(t *testing.T) {
	t.Parallel()
	const promised = 15 * time.Second
	f, brokers, _ := startPair(t, allOn)
	onA, onB := f.idle("on-a", throughA), f.idle("on-b", throughB)
	f.awaitListed(onA, "a")
	f.awaitListed(onB, "b")

	brokers[0].Kill()
	killed := time.Now()
	f.awaitListed(onA, "")
	if took := time.Since(killed); took > promised {
		t.Errorf("the killed broker's device was offline after %s, want %s at most", took, promised)
	}
	if !f.devices()[onB.id.Name].Online {
		t.Error("the other broker's device is offline too")
	}

	brokers[1].Signal(syscall.SIGSTOP)
	f.awaitListed(onB, "")
	brokers[1].Signal(syscall.SIGCONT)
	f.awaitListed(onB, "b")
	if f.devices()[onA.id.Name].Online {
		t.Error("the killed broker's device is online again")
	}
}

func TestLongAChangeStreamFollowsADevice(t *testing.T) {
	t.Parallel()
	f, _, _ := startPair(t, allOn)
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	stream, err := f.Database.Collection(store.DevicesCollection).Watch(ctx, mongo.Pipeline{}, options.ChangeStream().SetFullDocument(options.UpdateLookup))
	f.must(err)
	defer func() { _ = stream.Close(ctx) }()
	type document struct {
		Tenant, Name, Broker string
		Online               bool
	}
	await := func(want document) {
		t.Helper()
		for stream.Next(ctx) {
			var event struct {
				Document document `bson:"fullDocument"`
			}
			f.must(stream.Decode(&event))
			if event.Document == want {
				return
			}
		}
		t.Fatalf("the stream never had %+v: %v", want, stream.Err())
	}

	pump := f.newDevice("pump", withSession)
	leave := f.stay(pump, throughB)
	await(document{tenant, "pump", "b", true})
	leave()
	await(document{tenant, "pump", "b", false})
	f.stay(pump, throughA)
	await(document{tenant, "pump", "a", true})
}
