//go:build unix

package instance

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/processor"
	"github.com/holdfast-mqtt/holdfast/test/process"
)

const variable = "TEST_PROCESSOR_INSTANCE"

// State is the database of the group's state and of its totals.
const State = "billing"

// Settings say what an instance does. It reads the database holdfast.
type Settings struct {
	URL, Group string
	// Adds makes the handler add each message to the Total of its topic. Otherwise it does nothing.
	Adds bool
}

// Total is a document of the collection totals.
type Total struct {
	Topic string `bson:"_id"`
	Count int64  `bson:"count"`
	// Sum has each message's Amount, so that one lost and another doubled do not cancel out.
	Sum int64 `bson:"sum"`
}

// Amount is what the message with an ID adds.
func Amount(id string) int64 { return int64(crc32.ChecksumIEEE([]byte(id))) }

// Instance is a running one.
type Instance struct{ *process.Process }

// Start does not wait for the instance to join its group.
func Start(t testing.TB, settings Settings) Instance {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(settings)
	cmd := exec.Command(program)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), variable+"="+string(text))
	return Instance{process.Start(t, cmd)}
}

// SignalInTransaction has the instance send itself a signal after its next batch's writes, before their commit.
func (i Instance) SignalInTransaction(t testing.TB, signal syscall.Signal) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(i.Dir(), signal.String()), nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

// HasSignalled reports whether it has come to that.
func (i Instance) HasSignalled() bool { return i.Says("signalling itself") }

// RunIfAsked does not return in a process that Start has started.
func RunIfAsked() {
	var settings Settings
	if json.Unmarshal([]byte(os.Getenv(variable)), &settings) != nil {
		return
	}
	if err := run(settings); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(settings Settings) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	client, err := mongo.Connect(options.Client().ApplyURI(settings.URL))
	if err != nil {
		return err
	}
	state := client.Database(State)
	return processor.Run(ctx, processor.Options{Group: settings.Group, Source: client.Database("holdfast"), State: state},
		func(ctx context.Context, batch []processor.Message) error {
			if !settings.Adds {
				return nil
			}
			if err := add(ctx, state.Collection("totals"), batch); err != nil {
				return err
			}
			return signalIfAsked()
		})
}

func add(ctx context.Context, totals *mongo.Collection, batch []processor.Message) error {
	updates := make([]mongo.WriteModel, len(batch))
	for i, m := range batch {
		updates[i] = mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": m.Topic}).SetUpdate(bson.M{"$inc": bson.M{"count": 1, "sum": Amount(m.ID)}}).SetUpsert(true)
	}
	_, err := totals.BulkWrite(ctx, updates)
	return err
}

func signalIfAsked() error {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		if os.Remove(signal.String()) == nil {
			fmt.Println("signalling itself")
			return syscall.Kill(os.Getpid(), signal)
		}
	}
	return nil
}
