package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

func (a *app) certsRotateCommand() *cobra.Command {
	var force bool
	start := a.rotationStep("start", "Make a new CA, and add it to ca.pem", `ca.pem now has the new CA beside the old one, which still signs. Next:
  1. Copy ca.pem to every host and device.
  2. holdfast reload
  3. holdfast certs rotate switch`, func(r *accessRecords) error { return pki.StartRotation(r.dir.PKI()) })
	change := a.rotationStep("switch", "Sign with the new CA from now on", `The new CA signs from now on. Next:
  1. holdfast certs renew --all
  2. Copy each new certificate to its holder.
  3. holdfast certs rotate finish`, func(r *accessRecords) error { return pki.SwitchAuthority(r.dir.PKI()) })
	finish := a.rotationStep("finish", "Take the old CA out of ca.pem, and delete its key", `ca.pem no longer has the old CA. Next:
  1. Copy ca.pem to every host and device.
  2. holdfast reload`, func(r *accessRecords) error {
		r.fetchOrWarn()
		return pki.FinishRotation(r.dir.PKI(), func(ending []pki.Entry) error {
			for _, entry := range ending {
				if !force && r.registry.CheckCertificate(entry.Identity, entry.Leaf) == nil {
					return fmt.Errorf(`%s is still from the old CA; run "holdfast certs renew --all" and hand out the new certificates, or add --force to end the old ones`, entry.Files.Cert)
				}
			}
			return nil
		})
	})
	finish.Flags().BoolVar(&force, "force", false, "go on although certificates in DIR/pki are from the old CA")
	cmd := &cobra.Command{Use: "rotate", Short: "Replace the CA without downtime: start, then switch, then finish", Args: cobra.NoArgs}
	cmd.AddCommand(start, change, finish)
	return cmd
}

func (a *app) rotationStep(name, short, next string, step func(*accessRecords) error) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.withRecords(cmd, step); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), next)
			return err
		},
	}
}
