package node

import (
	"net"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/node/service"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

// addBrokers builds every broker of Holdfast's own.
func (n *Node) addBrokers() error {
	for _, name := range n.in.OwnBrokerNames() {
		part, err := n.newBroker(name)
		if err != nil {
			return err
		}
		n.brokers = append(n.brokers, part)
	}
	return nil
}

// newBroker opens the journal and binds the ports.
func (n *Node) newBroker(name string) (service.Part, error) {
	if n.options.FreePorts {
		return n.newStoppableBroker(name)
	}
	b, err := n.openBroker(n.in.Config, name, nil)
	if err != nil {
		return service.Part{}, err
	}
	n.in.OnClose(b.Close)
	n.budgets = append(n.budgets, b.MemoryBudget)
	n.bound.Brokers[name] = b.Addresses()
	return service.Part{Name: "broker " + name, Role: b}, nil
}

// openBroker binds the ports itself if listen is nil.
func (n *Node) openBroker(c *config.Config, name string, listen func(name, address string) (net.Listener, error)) (*broker.Broker, error) {
	options, err := n.brokerOptions(c, name)
	if err != nil {
		return nil, usage.Errorf("broker %s: %w", name, err)
	}
	options.Listen = listen
	options.Reload = func() (broker.Options, error) {
		loaded, err := n.reread()
		if err != nil {
			return broker.Options{}, err
		}
		return n.brokerOptions(loaded, name)
	}
	return broker.New(options)
}

func (n *Node) brokerOptions(c *config.Config, name string) (broker.Options, error) {
	options, err := n.in.BrokerOptions(c, name)
	options.Metrics = n.metrics
	if n.options.Role == All && options.Limits.Memory == 0 {
		options.Limits.Memory = n.memoryPlan(c).defaultBudget()
	}
	if n.options.FreePorts {
		n.askForFreePorts(&options, c.Brokers[name])
	}
	return options, err
}
