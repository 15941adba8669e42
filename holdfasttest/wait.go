package holdfasttest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/processor"
)

const pollInterval = 10 * time.Millisecond

// Failure is a message that broke a rule, and so is in failed and not in messages.
type Failure struct {
	// Reason is a code, such as "missing_id". Detail gives the cause and the cure in words.
	Reason, Detail string
	// Tenant and ID are set where they could be read.
	Tenant, ID string
	Topic      string
	// Client is the publisher's name.
	Client  string
	Payload []byte
}

// WaitMessages waits until at least n messages are stored, and returns all that are, oldest first. If they
// do not come in time, it fails the test and says where messages are held up or were turned away.
//
// It also waits for all else that the running brokers have acknowledged to be stored, failed or dropped as a copy.
// So once the publishers have their acknowledgements, a test can rely on the exact length, also with an n of 0.
func (s *Site) WaitMessages(t testing.TB, n int) (stored []processor.Message) {
	t.Helper()
	s.awaitCount(t, n, "messages", func(counts store.Counts) int64 { return counts.Messages })
	ctx, cancel := context.WithTimeout(s.running, s.timeout)
	defer cancel()
	must(t, s.sources.Store.Messages(ctx, store.Query{}, func(m store.Message) error {
		stored = append(stored, processor.Message(group.Public(&m)))
		return nil
	}))
	return stored
}

// WaitFailures is WaitMessages for the messages that broke a rule. A publish that a broker refuses is
// not among them: its publisher gets the error.
func (s *Site) WaitFailures(t testing.TB, n int) (failures []Failure) {
	t.Helper()
	s.awaitCount(t, n, "failed", func(counts store.Counts) int64 { return counts.Failed })
	ctx, cancel := context.WithTimeout(s.running, s.timeout)
	defer cancel()
	must(t, s.sources.Store.Failed(ctx, store.FailedQuery{}, func(f store.Failure) error {
		failures = append(failures, Failure{
			Reason: string(f.Reason), Detail: f.Detail, Tenant: f.Tenant, ID: f.ID, Topic: f.Topic, Client: f.Client, Payload: f.Payload,
		})
		return nil
	}))
	return failures
}

func (s *Site) awaitCount(t testing.TB, n int, collection string, pick func(store.Counts) int64) {
	t.Helper()
	if n < 0 {
		t.Fatalf("holdfasttest: cannot wait for %d in %s; give 0 or more", n, collection)
	}
	s.await(t, fmt.Sprintf("%d in %s", n, collection), func(ctx context.Context) error {
		counts, err := s.sources.Store.Count(ctx)
		if err != nil {
			return err
		}
		if have := pick(counts); have < int64(n) {
			return fmt.Errorf("it has %d", have)
		}
		return nil
	})
	s.await(t, "the acknowledged messages to be stored", s.checkSettled)
}

func (s *Site) checkSettled(ctx context.Context) error {
	sources := s.sources.ForStatus()
	// No broker has the empty name. That turn looks at the inbox, even if all brokers are stopped.
	for _, name := range append(s.node.RunningBrokers(), "") {
		sources.Fleet = s.sources.Fleet.Only(name)
		if !status.AwaitStored(ctx, sources) {
			return errors.New("some are still on their way")
		}
	}
	return nil
}

// await repeats check until it gives nil. An error says what is still missing.
func (s *Site) await(t testing.TB, what string, check func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(s.running, s.timeout)
	defer cancel()
	var missing error
	for waiting := true; waiting; waiting = store.Sleep(ctx, pollInterval) {
		err := check(ctx)
		if err == nil {
			return
		}
		// A check that the time-out has cut short says less than the one before it.
		if missing == nil || ctx.Err() == nil {
			missing = err
		}
	}
	if s.running.Err() != nil {
		t.Fatalf("holdfasttest: cannot wait for %s: %v", what, errors.Join(errors.New("the site has stopped"), s.failure()))
	}
	t.Fatalf("holdfasttest: waited %s for %s, but %v\n%s", s.timeout, what, missing, s.diagnose())
}
