package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/service"
)

func (a *app) brokerCommand() *cobra.Command {
	var name, monitor string
	cmd := &cobra.Command{
		Use:   "broker --name NAME",
		Short: "Run one broker",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.serve(cmd.Context(), monitor, func(p *process) (service.Process, error) {
				names, err := chooseBrokers(p.OwnBrokerNames(), name)
				if err != nil {
					return service.Process{}, err
				}
				if len(names) != 1 {
					return service.Process{}, usagef("say which broker to run, with --name; the configuration has [%s]", strings.Join(names, ", "))
				}
				part, err := p.broker(names[0])
				return service.Process{Group: service.Group{{part}}}, err
			})
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the broker's `name` in the configuration; not needed if it has only one")
	metricsFlag(cmd, &monitor)
	return cmd
}

// broker opens the journal and binds the ports.
func (p *process) broker(name string) (service.Part, error) {
	settings, log := p.Brokers[name], p.logOf("broker", name)
	tlsConfig, err := pki.BrokerConfig(p.files(pki.Broker(name)), settings.RequiredHosts(), log)
	if err != nil {
		return service.Part{}, usagef("broker %s: %w", name, err)
	}
	b, err := broker.New(broker.Options{
		Name: name, Dir: p.dir.Journal(name), Listeners: settings.Listeners, Admin: settings.Admin, TLS: tlsConfig,
		Limits: p.Limits, Channels: p.Channels, Routes: p.Routes, Roles: p.Roles, Logger: log, Metrics: p.metrics,
	})
	if err != nil {
		return service.Part{}, err
	}
	p.onClose(b.Close)
	return service.Part{Name: "broker " + name, Role: b}, nil
}
