package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/setup"
)

// initFlags are those that init and up share.
type initFlags struct {
	request    setup.Request
	portOffset int
	hosts      []string
}

func (f *initFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.request.StoreURL, "store", "", "the database's `URL`: sqlite:holdfast.db, which is the default, or mongodb://host:27017/holdfast")
	cmd.Flags().IntVar(&f.portOffset, "port-offset", 0, "add `N` to every default port")
	cmd.Flags().BoolVar(&f.request.Reissue, "reissue", false, "replace a broker's certificate that lacks one of its hosts, or starts after --valid-from")
	cmd.Flags().BoolVar(&f.request.RSA, "rsa", false, "give each broker an RSA certificate beside its own, for devices that can use no other")
	validFromFlag(cmd, &f.request.ValidFrom)
	hostsFlag(cmd, &f.hosts)
}

func (a *app) ensure(cmd *cobra.Command, f initFlags) (setup.Result, error) {
	f.request.Source, f.request.Hosts, f.request.CheckStore = a.source(), splitHosts(f.hosts), installation.CheckStoreURL
	if cmd.Flags().Changed("port-offset") {
		f.request.PortOffset = &f.portOffset
	}
	return setup.Ensure(f.request)
}

func initCommand(a *app) *cobra.Command {
	var flags initFlags
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a configuration, a CA and certificates; overwrite nothing",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := a.ensure(cmd, flags)
			if err != nil {
				return err
			}
			tellWarnings(cmd, result.Warnings)
			var text string
			for _, file := range result.Written {
				text += "wrote " + file + "\n"
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s%s is complete; start it with\n  %s\n", text, a.dir, a.invocation().Line("up"))
			return err
		},
	}
	flags.register(cmd)
	return cmd
}

func (a *app) invocation() setup.Invocation {
	call := setup.Invocation{Program: os.Args[0]}
	if a.dir != defaultDir {
		call.Flags = []string{"--dir", a.dir}
	}
	for _, overlay := range a.overlays {
		call.Flags = append(call.Flags, "--config", overlay)
	}
	return call
}
