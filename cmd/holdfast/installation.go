package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/credentials"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func (a *app) source() config.Source {
	return config.Source{Dir: config.Dir(a.dir), Overlays: a.overlays}
}

// with opens the installation for use, and closes it afterwards.
func (a *app) with(use func(*installation.Installation) error) error {
	in, err := installation.Open(a.source(), a.log)
	if err != nil {
		return err
	}
	defer in.Close()
	return use(in)
}

// withStore is with for a command that needs only the database.
func (a *app) withStore(use func(*installation.Installation, store.Store) error) error {
	return a.with(func(in *installation.Installation) error {
		database, err := in.OpenStore()
		if err != nil {
			return err
		}
		return use(in, database)
	})
}

// withQuery is withStore for a command with queryFlags. What counts as an ID depends on the read rules, so it
// is checked only here.
func (a *app) withQuery(cmd *cobra.Command, query *store.Query, use func(*installation.Installation, store.Store) error) error {
	return a.withStore(func(in *installation.Installation, database store.Store) error {
		id, err := rules.SpellID(cmd.Context(), database, in.Routes, query.Tenant, query.ID)
		if err != nil {
			return usage.Errorf(`invalid argument %.100q for "--id" flag: %v`, query.ID, err)
		}
		query.ID = id
		return use(in, database)
	})
}

// withFleet is with for a command that needs only the brokers' admin API.
func (a *app) withFleet(name string, use func(*installation.Installation, *fleet.Fleet) error) error {
	return a.with(func(in *installation.Installation) error {
		if err := in.NeedOwnBrokers(); err != nil {
			return err
		}
		brokers, err := in.OpenFleet(name)
		if err != nil {
			return err
		}
		return use(in, brokers)
	})
}

// withEditor is with for a command that reads or changes credentials and revocations.
func (a *app) withEditor(cmd *cobra.Command, use func(*credentials.Editor) error) error {
	return a.with(func(in *installation.Installation) error {
		editor, err := credentials.Open(in, sayTo(cmd.ErrOrStderr()))
		if err != nil {
			return err
		}
		return use(editor)
	})
}
