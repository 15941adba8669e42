package node

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/node/service"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// newWorkers builds a worker of each role. Heartbeat brings dispatch with it.
func (n *Node) newWorkers(name string, database store.Store, roles ...Role) (workers []service.Part, _ error) {
	if slices.Contains(roles, Heartbeat) && !n.options.NoDispatch {
		roles = append(roles, Dispatch)
	}
	for _, role := range roles {
		part, err := n.newWorker(role, name, database)
		if err != nil {
			return nil, err
		}
		workers = append(workers, part)
	}
	return workers, nil
}

func (n *Node) newWorker(role Role, name string, database store.Store) (_ service.Part, err error) {
	f := &follower{source: n.in.Source, reread: n.reread, routes: n.in.Routes, log: n.in.Log.With("role", string(role), "name", name)}
	switch role {
	case Ingest:
		if n.isIngestOnStandby() {
			f.worker = n.newStandbyIngest(name, database, f.log)
		} else {
			f.worker, err = n.newIngest(n.in.Config, name, database, f.log)
		}
	case Dedupe:
		f.worker, err = n.newDedupe(name, database, f.log)
	case Heartbeat:
		f.worker, err = n.newHeartbeat(name, database, f.log)
	case Dispatch:
		f.worker, err = n.newDispatch(name, database, f.log)
	default:
		err = fmt.Errorf("there is no role %q", role)
	}
	return service.Part{Name: string(role), Role: f}, usage.Mark(err)
}

func (n *Node) isIngestOnStandby() bool {
	return n.options.Role == All && len(n.in.Routes) == 0 && !n.in.Commands.On()
}

// isOnStandby reports whether a worker has nothing to do under the first configuration, and so does not report.
func (n *Node) isOnStandby(role Role) bool {
	return role == Ingest && n.isIngestOnStandby() || role == Dispatch && !n.in.Commands.On()
}

// workerTLS is what a worker needs to connect to the brokers.
type workerTLS struct {
	config *tls.Config
	roots  func() *x509.CertPool
}

// loadTLS also exports, as a metric of the role, when the certificate ends.
func (n *Node) loadTLS(role Role, id pki.Identity, log *slog.Logger) (workerTLS, error) {
	files := n.in.Files(id)
	settings, err := pki.WorkerConfig(files, log)
	if err != nil {
		return workerTLS{}, err
	}
	roots, err := pki.WatchRoots(files.CA, log)
	if err != nil {
		return workerTLS{}, err
	}
	n.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "holdfast_" + string(role) + "_certificate_expiry_timestamp_seconds",
		Help: "When the certificate that the worker shows to the brokers ends.",
	}, func() float64 {
		pair, _ := settings.GetClientCertificate(nil) // it keeps the last good one
		return float64(pair.Leaf.NotAfter.Unix())
	}))
	return workerTLS{settings, roots}, nil
}
