//go:build long && unix

package upgrade

import (
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// versionsBesideOldProcesses upgrades one broker and one worker, and takes the worker back.
func versionsBesideOldProcesses(f *fixture) {
	f.startOldWorkers("1")
	dedupe := f.Running(site.Dedupe)[0]
	replace := func(node *site.Node, with build) {
		node.Stop()
		f.Use(with.holdfast)
		node.Start()
		f.AwaitReady()
		f.Use(f.next.holdfast)
	}
	awaitVersions := func(roles ...string) (report status.Report) {
		testenv.Eventually(f.t, "the versions of just the new workers", func() bool {
			report = f.Status()
			return report.State == status.OK && !slices.ContainsFunc(report.Workers, func(w status.Worker) bool {
				return (w.Version == report.Version) != slices.Contains(roles, w.Role)
			})
		})
		return report
	}
	replace(f.brokers[0], f.next)
	replace(dedupe, f.next)
	report := awaitVersions("dedupe")
	a, b := report.Brokers[0], report.Brokers[1]
	if a.Version != report.Version || b.Version != "" || b.Connections == 0 {
		f.t.Errorf("the new broker is %+v, and the old one %+v", a, b)
	}
	testenv.Eventually(f.t, "ingest's connections not to count as clients", func() bool {
		return !slices.ContainsFunc(f.Status().Brokers, func(b status.Broker) bool { return b.Clients > 0 })
	})
	replace(dedupe, f.old)
	awaitVersions()
}
