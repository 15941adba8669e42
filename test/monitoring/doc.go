// Package monitoring tests the alert rules and the dashboard in deploy, with a real Prometheus. Its
// tests need the build tag long, and prometheus and promtool in PATH (on Debian, the package prometheus).
package monitoring
