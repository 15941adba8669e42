package processor_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// rig is a store, and a database beside it in which a group adds up readings.
type rig struct {
	*storetest.Database
	t       *testing.T
	options processor.Options
	log     storetest.Log
}

func newRig(t *testing.T, url string) *rig {
	r := &rig{Database: storetest.Open(t, url), t: t}
	storetest.Must(t, r.Check(t.Context()))
	r.connect(url)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.log.String())
		}
	})
	return r
}

// connect gives later instances another client.
func (r *rig) connect(url string) {
	source := testenv.MongoDatabase(r.t, url)
	r.options = processor.Options{Group: "billing", Source: source, State: source.Client().Database(source.Name() + "_billing"), Logger: r.log.Logger()}
}

// readings returns the messages from first up to end. Each has the amount 1.
func readings(tenant string, first, end int) (all []store.Message) {
	for n := first; n < end; n++ {
		device := fmt.Sprint("meter-", n%20)
		all = append(all, storetest.Keyed(store.Message{
			Tenant: tenant, ID: storetest.ID(n), Client: device, Topic: tenant + "/" + device + "/telemetry", Payload: fmt.Appendf(nil, `{"n": %d, "amount": 1}`, n),
			ReceivedAt: time.Now().UTC().Truncate(time.Millisecond), Source: store.Source{Broker: "a", Log: "00000000000000aa", Offset: uint64(n)},
		}))
	}
	return all
}

// add adds a batch's amounts to one total, on which all instances conflict.
func (r *rig) add(ctx context.Context, batch []processor.Message) error {
	sum := 0
	for _, m := range batch {
		var body struct{ Amount int }
		if err := m.Decode(&body); err != nil {
			return err
		}
		sum += body.Amount
	}
	_, err := r.options.State.Collection("totals").UpdateByID(ctx, "all", bson.M{"$inc": bson.M{"sum": sum}}, options.UpdateOne().SetUpsert(true))
	if err != nil {
		return fmt.Errorf("add to the total: %w", err)
	}
	return nil
}

func (r *rig) start(handler processor.Handler) (_ *processor.Processor, stop func()) {
	r.t.Helper()
	p, err := processor.New(r.options, handler)
	storetest.Must(r.t, err)
	return p, storetest.Start(r.t, p.Run)
}

func (r *rig) total() int {
	var total struct{ Sum int }
	_ = r.options.State.Collection("totals").FindOne(r.t.Context(), bson.M{}).Decode(&total) // none yet, or an outage
	return total.Sum
}

func (r *rig) wantTotal(want int) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprint("the total ", want), func() bool { return r.total() >= want })
	if got := r.total(); got != want {
		r.t.Fatalf("the total is %d, want %d", got, want)
	}
}

func (r *rig) setAside() (notes []store.SetAsideNote) {
	cursor, err := r.options.State.Collection("holdfast:setaside").Find(r.t.Context(), bson.M{})
	storetest.Must(r.t, err)
	storetest.Must(r.t, cursor.All(r.t.Context(), &notes))
	return notes
}

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("the error is %v, without %q", err, word)
		}
	}
}

func command(t *testing.T, db *mongo.Database, text string) {
	t.Helper()
	var parsed bson.D
	storetest.Must(t, bson.UnmarshalExtJSON([]byte(text), false, &parsed))
	storetest.Must(t, db.RunCommand(t.Context(), parsed).Err())
}
