package main

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/ingest"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/service"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func (a *app) ingestCommand() *cobra.Command {
	return a.workerCommand(&cobra.Command{Use: "ingest", Short: "Run one worker that moves messages from the brokers to the inbox"}, (*process).ingest)
}

func (p *process) ingest(database store.Store, name string) (service.Part, error) {
	options := ingest.Options{Name: name, Routes: p.Routes, Store: database, Logger: p.logOf("ingest", name), Metrics: p.metrics}
	var tlsConfig *tls.Config
	var roots func() *x509.CertPool
	for _, name := range p.BrokerNames() {
		url := p.Brokers[name].DialURL()
		if tlsConfig == nil && strings.HasPrefix(url, "mqtts:") {
			var err error
			if tlsConfig, err = pki.WorkerConfig(p.files(pki.Ingest()), options.Logger); err != nil {
				return service.Part{}, usage(err)
			}
			p.exportExpiry("ingest", tlsConfig)
			if roots, err = pki.WatchRoots(p.files(pki.Ingest()).CA, options.Logger); err != nil {
				return service.Part{}, usage(err)
			}
		}
		options.Brokers = append(options.Brokers, ingest.Broker{Name: name, URL: url, External: p.Brokers[name].External, TLS: tlsConfig, Roots: roots})
	}
	worker, err := ingest.New(options)
	return service.Part{Name: "ingest", Role: worker}, usage(err)
}
