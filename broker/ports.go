package broker

import (
	"fmt"
	"maps"
	"net"
	"slices"
)

// ports are bound from New on, so that a taken address is an error of the start.
type ports struct {
	clients map[string]net.Listener // by the listener's name
	admin   net.Listener
}

// bind leaves what it has bound for close, also after an error.
func (p *ports) bind(o *Options) (err error) {
	listen := func(name, address, key string) (net.Listener, error) {
		port, err := o.listen(name, address)
		if err != nil {
			return nil, fmt.Errorf(`cannot listen on %s: %w; stop the program that has the port, or change brokers.%s.%s (a new --dir takes --port-offset)`,
				address, err, o.Name, key)
		}
		return port, nil
	}
	p.clients = map[string]net.Listener{}
	for _, name := range slices.Sorted(maps.Keys(o.Listeners)) {
		port, err := listen(name, o.Listeners[name].Address, "listeners."+name+".address")
		if err != nil {
			return err
		}
		p.clients[name] = port
	}
	p.admin, err = listen("", o.Admin, "admin")
	return err
}

func (p *ports) close() {
	for _, port := range p.clients {
		_ = port.Close()
	}
	if p.admin != nil {
		_ = p.admin.Close()
	}
}

// Addresses are where a broker listens, each as host:port.
type Addresses struct {
	Admin string
	// Listeners has the address of each of Options.Listeners, by its name.
	Listeners map[string]string
}

// Addresses tells which ports the broker has bound. It is how a caller learns the port that the
// system chose for an address with port 0.
func (b *Broker) Addresses() Addresses {
	addresses := Addresses{Admin: b.ports.admin.Addr().String(), Listeners: map[string]string{}}
	for name, port := range b.ports.clients {
		addresses.Listeners[name] = port.Addr().String()
	}
	return addresses
}
