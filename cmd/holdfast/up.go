package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/service"
	"github.com/holdfast-mqtt/holdfast/internal/setup"
	"github.com/holdfast-mqtt/holdfast/internal/status"
)

// upWorker is the name of the workers of up.
const upWorker = "local"

func (a *app) upCommand() *cobra.Command {
	flags := initFlags{request: setup.Request{NeedPorts: true}}
	var monitor string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run init where needed, then every role in one process",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := a.ensure(cmd, flags)
			if err != nil {
				return err
			}
			if len(result.Written) > 0 {
				a.log.Info("set up", "wrote", result.Written)
			}
			return a.serve(cmd.Context(), monitor, func(p *process) (service.Process, error) {
				all, err := p.everyRole()
				all.OnReady = func() {
					// The log says so too.
					_, _ = io.WriteString(cmd.OutOrStdout(), setup.Welcome(p.dir, p.Config, a.invocation()))
				}
				return all, err
			})
		},
	}
	flags.register(cmd)
	metricsFlag(cmd, &monitor)
	return cmd
}

func (p *process) everyRole() (service.Process, error) {
	sources, err := p.openSources()
	if err != nil {
		return service.Process{}, err
	}
	var brokers, workers []service.Part
	for _, name := range p.OwnBrokerNames() {
		part, err := p.broker(name)
		if err != nil {
			return service.Process{}, err
		}
		brokers = append(brokers, part)
	}
	builders := []workerBuilder{(*process).dedupe, (*process).heartbeat}
	if len(p.Routes) > 0 {
		builders = append(builders, (*process).ingest)
	}
	var roles []string
	for _, build := range builders {
		part, err := build(p, sources.Store, upWorker)
		if err != nil {
			return service.Process{}, err
		}
		workers, roles = append(workers, part), append(roles, part.Name)
	}
	return service.Process{
		// The brokers stop last, so that they hear ingest's final acknowledgements.
		Group:   service.Group{workers, brokers},
		Confirm: func(ctx context.Context) error { return status.Announced(ctx, sources.Store, upWorker, roles...) },
		Drain: func(ctx context.Context) {
			if !status.AwaitStored(ctx, sources) {
				p.log.Info("some messages are still on their way, and will be stored after the next start")
			}
		},
	}, nil
}
