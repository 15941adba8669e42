package container

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net"
	"reflect"
	"slices"
	"strings"

	"github.com/testcontainers/testcontainers-go"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// overlayDir is in the container.
const overlayDir = "/etc/holdfast/"

// mainListener is the one that "holdfast init" gives each broker.
const mainListener = "mqtts"

// listeners has the container's ports, by broker and then by listener.
type listeners map[string]map[string]string

// layout is what the host has to know of the configuration. Checking the rest is left to the container,
// which has the right release and environment.
type layout struct {
	overlays  [][]byte
	listeners listeners
	setsStore bool
}

// outline is the part of a configuration that a layout is made from. It also serves as an overlay.
type outline struct {
	Store struct {
		URL string `yaml:"url"`
	} `yaml:"store,omitempty"`
	Brokers map[string]brokerOutline `yaml:"brokers"`
}

type brokerOutline struct {
	Listeners map[string]listenerOutline `yaml:"listeners"`
}

type listenerOutline struct {
	Address string `yaml:"address"`
}

func newLayout(overlays []string) (layout, error) {
	l := layout{listeners: listeners{}}
	for _, overlay := range overlays {
		// The closing quote of a raw string is often indented with tabs, which YAML forbids.
		l.overlays = append(l.overlays, []byte(strings.TrimRight(overlay, "\t")))
	}
	plain, err := outlineOf(nil)
	if err != nil {
		return l, err
	}
	merged, err := outlineOf(l.overlays)
	if err != nil {
		return l, fmt.Errorf("correct the YAML of WithConfig:\n%w", err)
	}
	l.setsStore = !reflect.DeepEqual(merged.Store, plain.Store)

	// A published port leads to the container's own address, and not to its loopback.
	reachable := outline{Brokers: map[string]brokerOutline{}}
	for broker, entry := range merged.Brokers {
		if len(entry.Listeners) == 0 {
			continue
		}
		l.listeners[broker] = map[string]string{}
		for name, listener := range entry.Listeners {
			if err := config.CheckAddress(listener.Address); err != nil {
				return l, fmt.Errorf("correct brokers.%s.listeners.%s.address in WithConfig: %w", broker, name, err)
			}
			_, port, _ := net.SplitHostPort(listener.Address)
			l.listeners[broker][name] = port + "/tcp"
			entry.Listeners[name] = listenerOutline{"0.0.0.0:" + port}
		}
		reachable.Brokers[broker] = entry
	}
	last, err := yaml.Marshal(reachable)
	l.overlays = append(l.overlays, last)
	return l, err
}

func outlineOf(overlays [][]byte) (o outline, _ error) {
	base, err := config.Initial{}.Render()
	if err != nil {
		return o, err
	}
	flat, err := config.Flatten(append([][]byte{base}, overlays...)...)
	if err != nil {
		return o, err
	}
	if err := yaml.Unmarshal(flat, &o); err != nil {
		return o, fmt.Errorf("store, brokers, listeners and each of their entries must be maps, as in the file that \"holdfast init\" writes: %w", err)
	}
	return o, nil
}

// customizers name the overlays in the environment, where the commands that run in the container find them too.
func (l layout) customizers() []testcontainers.ContainerCustomizer {
	var files []testcontainers.ContainerFile
	var paths, ports []string
	for i, overlay := range l.overlays {
		path := fmt.Sprintf("%soverlay-%d.yaml", overlayDir, i+1)
		paths = append(paths, path)
		files = append(files, testcontainers.ContainerFile{Reader: bytes.NewReader(overlay), ContainerFilePath: path, FileMode: 0o644})
	}
	for _, byName := range l.listeners {
		ports = slices.AppendSeq(ports, maps.Values(byName))
	}
	return []testcontainers.ContainerCustomizer{
		testcontainers.WithFiles(files...),
		testcontainers.WithEnv(map[string]string{"HOLDFAST_CONFIG": strings.Join(paths, ":")}),
		testcontainers.WithExposedPorts(ports...),
	}
}

// URLs has each broker's mqtts://host:port, as the host reaches its listener "mqtts", in the order of
// the brokers' names. It suits client.Options.Brokers. The ports change if the container is started again.
func (c *Container) URLs(ctx context.Context) (urls []string, _ error) {
	for _, broker := range slices.Sorted(maps.Keys(c.listeners)) {
		if port, has := c.listeners[broker][mainListener]; has {
			url, err := c.PortEndpoint(ctx, port, "mqtts")
			if err != nil {
				return nil, fmt.Errorf("broker %s has no published port: %w", broker, err)
			}
			urls = append(urls, url)
		}
	}
	return urls, nil
}

// Address is the host:port at which the host reaches one listener. The brokers "a" and "b" each have the
// listener "mqtts", and WithConfig can add others. Other containers dial the ports 8883 and 8884.
func (c *Container) Address(ctx context.Context, broker, listener string) (string, error) {
	byName, known := c.listeners[broker]
	if !known {
		return "", fmt.Errorf("the container has no broker %q; choose from [%s]", broker, names(c.listeners))
	}
	port, known := byName[listener]
	if !known {
		return "", fmt.Errorf("broker %s has no listener %q; choose from [%s], or add it with WithConfig", broker, listener, names(byName))
	}
	return c.PortEndpoint(ctx, port, "")
}

func names[V any](byName map[string]V) string {
	return strings.Join(slices.Sorted(maps.Keys(byName)), ", ")
}
