package holdfasttest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-mqtt/holdfast/internal/base/atomicfile"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/setup"
)

// prepareFolder writes the configuration and the certificates. The overlays end up in holdfast.yaml
// itself, so that a command needs nothing but --dir.
func prepareFolder(dir config.Dir, storeURL string, overlays []string) error {
	base, err := config.Initial{StoreURL: storeURL}.Render()
	if err != nil {
		return err
	}
	texts := [][]byte{base}
	for _, overlay := range overlays {
		// The closing quote of a raw string is often indented with tabs, which YAML forbids.
		texts = append(texts, []byte(strings.TrimRight(overlay, "\t")))
	}
	if err := checkOverlays(dir, base, texts[1:]); err != nil {
		return err
	}
	if err := writeConfig(dir, texts...); err != nil {
		return err
	}
	_, err = setup.Ensure(setup.Request{Source: config.Source{Dir: dir}})
	return err
}

// checkOverlays loads them from files of their own, so that an error names the overlay and its line.
func checkOverlays(dir config.Dir, base []byte, overlays [][]byte) error {
	source := config.Source{Dir: dir, Base: base}
	plain, _, err := config.Load(source)
	if err != nil {
		return err
	}
	for i, overlay := range overlays {
		path := filepath.Join(string(dir), fmt.Sprintf("overlay-%d.yaml", i+1))
		if err := os.WriteFile(path, overlay, 0o600); err != nil {
			return err
		}
		source.Overlays = append(source.Overlays, path)
	}
	merged, _, err := config.Load(source)
	if err != nil {
		return fmt.Errorf("correct the YAML of WithConfig:\n%w", err)
	}
	if merged.Store.URL != plain.Store.URL {
		return errors.New("the YAML of WithConfig sets store.url; remove that, and give a MongoDB URL to WithMongoDB")
	}
	return nil
}

// brokerPorts is the part of a broker's entry that free ports change. Its nil URLs remove the configured ones.
type brokerPorts struct {
	Admin     string                  `yaml:"admin"`
	Listeners map[string]listenerPort `yaml:"listeners"`
	URL       *string                 `yaml:"url"`
	AdminURL  *string                 `yaml:"admin_url"`
}

type listenerPort struct {
	Address string `yaml:"address"`
}

// recordPorts puts the ports that were bound into holdfast.yaml, where commands look for them.
func recordPorts(dir config.Dir, bound *config.Config) error {
	var overlay struct {
		Brokers map[string]brokerPorts `yaml:"brokers"`
	}
	overlay.Brokers = map[string]brokerPorts{}
	for _, name := range bound.OwnBrokerNames() {
		ports := brokerPorts{Admin: bound.Brokers[name].Admin, Listeners: map[string]listenerPort{}}
		for listener, settings := range bound.Brokers[name].Listeners {
			ports.Listeners[listener] = listenerPort{settings.Address}
		}
		overlay.Brokers[name] = ports
	}
	ports, err := yaml.Marshal(overlay)
	if err != nil {
		return err
	}
	current, err := os.ReadFile(dir.File())
	if err != nil {
		return err
	}
	return writeConfig(dir, current, ports)
}

func writeConfig(dir config.Dir, texts ...[]byte) error {
	flat, err := config.Flatten(texts...)
	if err != nil {
		return err
	}
	return atomicfile.Write(dir.File(), flat, 0o600)
}
