package node

import (
	"log/slog"
	"strings"

	"github.com/holdfast-mqtt/holdfast/ingest"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func (n *Node) newIngest(loaded *config.Config, name string, database store.Store, log *slog.Logger) (worker, error) {
	// The certificate is loaded for the first broker that needs it, which a reload may bring.
	var secure workerTLS
	brokersOf := func(c *config.Config) (brokers []ingest.Broker, err error) {
		for _, name := range c.BrokerNames() {
			url := c.Brokers[name].DialURL()
			if secure.config == nil && strings.HasPrefix(url, "mqtts:") {
				secure, err = n.loadTLS(Ingest, pki.Ingest(), log)
				if err != nil {
					return nil, err
				}
			}
			brokers = append(brokers, ingest.Broker{Name: name, URL: url, External: c.Brokers[name].External, TLS: secure.config, Roots: secure.roots})
		}
		return brokers, nil
	}
	brokers, err := brokersOf(loaded)
	if err != nil {
		return worker{}, err
	}
	w, err := ingest.New(ingest.Options{
		Name: name, Brokers: brokers, Routes: loaded.Routes, Commands: command.SettingsOf(loaded), Intake: command.NewIntake(database, log),
		Store: database, Logger: log, Metrics: n.metrics,
	})
	setBrokers := func(c *config.Config) error {
		brokers, err := brokersOf(c)
		if err != nil {
			return err
		}
		return w.SetBrokers(brokers)
	}
	setCommands := func(c *config.Config) error { return w.SetCommands(command.SettingsOf(c)) }
	return worker{Role: w, setRoutes: w.SetRoutes, setBrokers: setBrokers, setCommands: setCommands}, err
}
