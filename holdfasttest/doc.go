// Package holdfasttest runs a real Holdfast inside a Go test: two brokers, the workers and a store.
//
//	site := holdfasttest.Start(t)
//	device := site.Device(t, "1", "pump")
//	// Publish with device, or run the code under test.
//	stored := site.WaitMessages(t, 1)
//
// Each site has its own folder, certificates, ports and database, so tests can run in parallel. The end of
// the test stops it. A function that cannot do its job fails the test that it is given, so call it from
// that test's goroutine. docs/testing.md is the manual.
package holdfasttest
