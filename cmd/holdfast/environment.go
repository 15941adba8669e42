package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
)

// applyEnvironment sets each flag that the command line left out from its HOLDFAST_ variable.
// An empty variable counts as unset, because Compose passes an unset one on as empty.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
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
