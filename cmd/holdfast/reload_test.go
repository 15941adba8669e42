package main

import "testing"

func TestTheCommandThatARefusedReloadGivesLetsARouteGo(t *testing.T) {
	s := newSite(t).initialized()
	without := s.write("without.yaml", "brokers: {b: null}\n")
	s = s.withEnv("HOLDFAST_CONFIG=" + without)
	s.start("broker", "--name", "a").awaits("msg=ready")
	s.publishPlain("waits for ingest")
	s.write(without, "brokers: {b: null}\nroutes: {telemetry: null}\n")
	s.runCure(s.start("reload").exits(exitFailure, "nothing has changed", "ingest has not stored its records"))
	s.start("reload").exits(exitSuccess, "changed: routes")
	want(t, "the ledger", column(s.rows("drops"), "reason"), "discarded")
}
