package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/node/service"
)

var errBrokerStopped = errors.New("it is stopped")

// stoppableBroker is a broker that can stop and start while the rest of its node runs.
type stoppableBroker struct {
	// reopen builds the broker again, on its journal and its ports.
	reopen func() (*broker.Broker, error)
	// current is nil while the broker is stopped.
	current atomic.Pointer[broker.Broker]
	failed  chan error

	// mutex orders the starts and the stops, and guards what follows.
	mutex sync.Mutex
	ports *heldPorts
	// halt ends the current broker's Run and waits for it. It is nil if none runs.
	halt func() error
	// serving is true while Run is under way.
	serving bool
}

func (n *Node) newStoppableBroker(name string) (service.Part, error) {
	s := &stoppableBroker{ports: &heldPorts{byName: map[string]*net.TCPListener{}}, failed: make(chan error, 1)}
	n.in.OnClose(s.ports.close)
	first, err := n.openBroker(n.withBoundPorts(n.in.Config), name, s.ports.listen)
	if err != nil {
		return service.Part{}, err
	}
	n.in.OnClose(first.Close)
	s.current.Store(first)
	s.reopen = func() (*broker.Broker, error) {
		loaded, err := n.reread()
		if err != nil {
			return nil, err
		}
		return n.openBroker(loaded, name, s.ports.listen)
	}
	n.stoppable[name] = s
	n.budgets = append(n.budgets, s.memoryBudget)
	n.bound.Brokers[name] = first.Addresses()
	return service.Part{Name: "broker " + name, Role: s}, nil
}

// StopBroker stops one broker in good order. Its ports stay bound, and close each connection at once.
// The node must have FreePorts, and have been ready.
func (n *Node) StopBroker(name string) error { return n.withBroker(name, (*stoppableBroker).stop) }

// StartBroker starts a stopped broker on the same journal and ports. Health says when it is ready.
func (n *Node) StartBroker(name string) error { return n.withBroker(name, (*stoppableBroker).start) }

// RunningBrokers names the brokers of a node with FreePorts that are not stopped, in order.
func (n *Node) RunningBrokers() []string {
	names := slices.Sorted(maps.Keys(n.stoppable))
	return slices.DeleteFunc(names, func(name string) bool { return n.stoppable[name].current.Load() == nil })
}

func (n *Node) withBroker(name string, act func(*stoppableBroker) error) error {
	s, known := n.stoppable[name]
	if !known {
		return fmt.Errorf("no broker %q runs here; choose from [%s]", name, strings.Join(slices.Sorted(maps.Keys(n.stoppable)), ", "))
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.serving {
		return fmt.Errorf("broker %s: the other roles are not running", name)
	}
	if err := act(s); err != nil {
		return fmt.Errorf("broker %s: %w", name, err)
	}
	return nil
}

// Run implements service.Role.
func (s *stoppableBroker) Run(ctx context.Context) (err error) {
	s.mutex.Lock()
	s.serving = true
	s.launch(s.current.Load())
	s.mutex.Unlock()

	select {
	case <-ctx.Done():
	case err = <-s.failed:
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.serving = false
	if s.halt == nil {
		return err
	}
	return errors.Join(err, s.halt())
}

func (s *stoppableBroker) launch(b *broker.Broker) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		defer close(ended)
		err := b.Run(ctx)
		if ctx.Err() != nil {
			ended <- err
			return
		}
		select {
		case s.failed <- err:
		default: // an earlier failure ends the node already
		}
	}()
	s.current.Store(b)
	s.halt = func() error {
		cancel()
		return <-ended
	}
}

func (s *stoppableBroker) stop() error {
	if s.halt == nil {
		return errors.New("it is stopped already; start it first")
	}
	s.current.Store(nil)
	err := s.halt()
	s.halt = nil
	s.ports.refuse()
	return err
}

func (s *stoppableBroker) start() error {
	if s.halt != nil {
		return errors.New("it is running already; stop it first")
	}
	s.ports.stopRefusing()
	b, err := s.reopen()
	if err != nil {
		s.ports.refuse()
		return err
	}
	s.launch(b)
	return nil
}

// Health implements service.Role.
func (s *stoppableBroker) Health() error {
	if b := s.current.Load(); b != nil {
		return b.Health()
	}
	return errBrokerStopped
}

// Reload implements service.Reloader.
func (s *stoppableBroker) Reload(ctx context.Context) error {
	if b := s.current.Load(); b != nil {
		return b.Reload(ctx)
	}
	return errBrokerStopped
}

func (s *stoppableBroker) memoryBudget() config.Size {
	if b := s.current.Load(); b != nil {
		return b.MemoryBudget()
	}
	return 0
}
