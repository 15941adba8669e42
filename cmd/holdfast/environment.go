package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// noVariable is the annotation of a flag that only the command line sets.
const noVariable = "no-variable"

// commandLineOnly keeps variables from setting these flags. A variable is named after its flag alone, so one
// that is meant for another command would otherwise change what this one does, and cannot undo.
func commandLineOnly(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flags().Lookup(name).Annotations = map[string][]string{noVariable: {}}
	}
}

// applyEnvironment sets each flag that the command line left out from its HOLDFAST_ variable.
// An empty variable counts as unset, because Compose passes an unset one on as empty.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if _, ignored := flag.Annotations[noVariable]; ignored {
			return
		}
		variable := "HOLDFAST_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		// An environment file saved on Windows leaves a CR on each value.
		values := []string{strings.TrimSpace(os.Getenv(variable))}
		// HOLDFAST_VERSION is likely to be an image's tag.
		if flag.Changed || values[0] == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if flag.Name == "config" {
			values = filepath.SplitList(values[0])
		}
		for _, value := range values {
			if invalid := flags.Set(flag.Name, value); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable, invalid))
			}
		}
	})
	return err
}
