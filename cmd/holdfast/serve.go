package main

import (
	"errors"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/node"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

// serveFlags are those of every command that runs a node.
type serveFlags struct {
	node.Options
	profiles string
}

func newServeFlags(cmd *cobra.Command, role node.Role) *serveFlags {
	f := &serveFlags{Options: node.Options{Role: role, SetMemoryLimit: debug.SetMemoryLimit, TendsHeap: true}}
	parsedFlag(cmd, &f.Metrics, "metrics", checked(config.CheckAddress), "serve /metrics, /healthz and /readyz on this `host:port`")
	cmd.Flags().StringVar(&f.profiles, "profiles", "", "write Go's profiles of the whole run into this `folder` at the end")
	if role == node.All || role == node.Heartbeat {
		cmd.Flags().BoolVar(&f.NoDispatch, "no-dispatch", false, `leave commands to workers that "holdfast dispatch" runs`)
	}
	return f
}

// serve runs a node until a signal or a failure. Once it is ready, serve prints what welcome
// returns, unless welcome is nil.
func (a *app) serve(cmd *cobra.Command, flags *serveFlags, welcome func(*installation.Installation, *node.Node) string) error {
	return a.with(func(in *installation.Installation) (err error) {
		if flags.profiles != "" {
			stop, cannot := startProfile(flags.profiles)
			if cannot != nil {
				return usage.Mark(cannot)
			}
			defer func() { err = errors.Join(err, stop()) }()
		}
		flags.Reloads = onHangUp()
		n, err := node.New(in, flags.Options)
		if err != nil {
			return err
		}
		a.log.Info("starting", "version", currentVersion(), "dir", a.dir)
		return n.Run(cmd.Context(), func(node.Addresses) {
			if welcome != nil {
				_, _ = io.WriteString(cmd.OutOrStdout(), welcome(in, n)) // the log says that it is ready too
			}
		})
	})
}
