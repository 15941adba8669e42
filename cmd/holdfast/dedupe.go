package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/internal/service"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func (a *app) dedupeCommand() *cobra.Command {
	return a.workerCommand(&cobra.Command{Use: "dedupe", Short: "Run one worker that moves messages from the inbox to messages or failed"}, (*process).dedupe)
}

func (p *process) dedupe(database store.Store, name string) (service.Part, error) {
	worker, err := dedupe.New(dedupe.Options{Name: name, Store: database, Routes: p.Routes, Tenants: p.Tenants, Logger: p.logOf("dedupe", name), Metrics: p.metrics})
	return service.Part{Name: "dedupe", Role: worker}, usage(err)
}
