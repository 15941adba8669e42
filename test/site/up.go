package site

import "github.com/holdfast-mqtt/holdfast/test/process"

// Up runs every role in one process, and waits until that is ready.
func (s *Site) Up(flags ...string) *process.Process {
	s.t.Helper()
	return process.Start(s.t, s.command(append([]string{"up"}, flags...)...)).Awaits("holdfast is ready")
}

// BrokerAddress is the host and port at which a broker takes mutual TLS.
func (s *Site) BrokerAddress(name string) string {
	return s.config.Brokers[name].Listeners["mqtts"].Address
}

// StartConsole runs the console alone, and waits until it listens.
func (s *Site) StartConsole() *process.Process {
	s.t.Helper()
	return process.Start(s.t, s.command("console", "--no-link")).Awaits("console link")
}
