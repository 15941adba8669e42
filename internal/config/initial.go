package config

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"text/template"
)

// The default ports. Broker b's are one higher.
const (
	DefaultMQTTPort    = 8883
	DefaultAdminPort   = 9883
	DefaultConsolePort = 8080
)

//go:embed initial.yaml.tmpl
var initialText string

var plainScalar = regexp.MustCompile(`^[a-z][A-Za-z0-9_:/.?=&+-]*[A-Za-z0-9/]$`)

// Initial holds the choices that go into a first configuration.
type Initial struct {
	StoreURL   string
	PortOffset int
	// Hosts are added to DefaultHosts for every broker.
	Hosts []string
}

// Render returns the commented configuration that init writes.
func (i Initial) Render() ([]byte, error) {
	if lowest, highest := 1-DefaultConsolePort, math.MaxUint16-DefaultAdminPort-1; i.PortOffset < lowest || i.PortOffset > highest {
		return nil, fmt.Errorf("--port-offset %d moves a port out of 1 to 65535; choose from %d to %d", i.PortOffset, lowest, highest)
	}
	type broker struct {
		Name            string
		Port, AdminPort int
	}
	values := struct {
		StoreURL, Hosts string
		Brokers         []broker
		ConsolePort     int
	}{StoreURL: cmp.Or(i.StoreURL, defaultStoreURL), ConsolePort: DefaultConsolePort + i.PortOffset}
	if !plainScalar.MatchString(values.StoreURL) {
		values.StoreURL = strconv.Quote(values.StoreURL)
	}
	for n, name := range []string{"a", "b"} {
		values.Brokers = append(values.Brokers, broker{name, DefaultMQTTPort + i.PortOffset + n, DefaultAdminPort + i.PortOffset + n})
	}
	if len(i.Hosts) > 0 {
		values.Hosts = `["` + strings.Join(JoinHosts(DefaultHosts(), i.Hosts), `", "`) + `"]`
	}
	layout, err := template.New("holdfast.yaml").Delims("[[", "]]").Parse(initialText)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = layout.Execute(&text, values)
	return text.Bytes(), err
}
