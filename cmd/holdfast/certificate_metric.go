package main

import (
	"crypto/tls"

	"github.com/prometheus/client_golang/prometheus"
)

// exportExpiry reports the certificate that a worker would present now. settings is from pki.WorkerConfig.
func (p *process) exportExpiry(role string, settings *tls.Config) {
	p.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "holdfast_" + role + "_certificate_expiry_timestamp_seconds",
		Help: "When the certificate that the worker shows to the brokers ends.",
	}, func() float64 {
		pair, _ := settings.GetClientCertificate(nil) // it keeps the last good one
		return float64(pair.Leaf.NotAfter.Unix())
	}))
}
