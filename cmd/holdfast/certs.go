package main

import (
	"crypto"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/setup"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

func certsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "certs", Short: "Issue, list, renew and revoke certificates", Args: cobra.NoArgs}
	cmd.AddCommand(certsIssueCommand(a), certsListCommand(a), certsRenewCommand(a), certsRevokeCommand(a), certsRotateCommand(a))
	return cmd
}

func parseSpan(text string) (time.Duration, error) {
	span, err := config.ParseDuration(text)
	if err == nil && span < time.Second {
		err = errors.New("give a second or more, such as 90d")
	}
	return span, err
}

// requestFlag reads a signing request as the flag is set, so that an empty path is an error too.
func requestFlag(cmd *cobra.Command, key *crypto.PublicKey) {
	parsedFlag(cmd, key, "csr", pki.ReadRequestKey, "certify the key of the signing request in this `file`, and write no key")
}

func validFromFlag(cmd *cobra.Command, at *time.Time) {
	parsedFlag(cmd, at, "valid-from", setup.ParseValidFrom, "start the validity, and the CA's, at this `date`, such as 1970-01-01, for devices with no clock")
}

func namesFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "names", "", "a `file` with one name a line; - is standard input")
}

// gatherNames returns the arguments, and the names in the file at path if there is one.
func gatherNames(cmd *cobra.Command, args []string, path string) ([]string, error) {
	if path == "" {
		return args, nil
	}
	input := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, usage.Errorf("--names: %w", err)
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	names, err := setup.ReadNames(input)
	if err != nil {
		return nil, usage.Errorf("--names %s: %w; nothing was written", path, err)
	}
	return append(args, names...), nil
}

// printWritten names the files of one certificate, and only counts those of several.
func printWritten(out io.Writer, written []pki.Files) (err error) {
	if len(written) != 1 {
		folder := ""
		if len(written) > 0 {
			folder = " in " + filepath.Dir(written[0].CA)
		}
		_, err = fmt.Fprintf(out, "wrote %d certificates%s\n", len(written), folder)
		return err
	}
	files := written[0]
	if _, err := os.Stat(files.Key); err != nil {
		files.Key = "with its holder"
	}
	_, err = fmt.Fprintf(out, "certificate  %s\nkey          %s\nCA           %s\n", files.Cert, files.Key, files.CA)
	return err
}
