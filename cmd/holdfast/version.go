package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/base/release"
)

// version is set by -ldflags "-X main.version=v1.2.3".
var version string

func init() { release.Stamp(version) }

func currentVersion() string { return release.Version() }

func versionLine() string {
	return fmt.Sprintf("holdfast %s %s %s/%s", currentVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), versionLine())
			return err
		},
	}
}
