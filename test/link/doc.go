// Package link runs linked brokers as real processes, behind a load balancer and across cuts. Its tests need
// the build tag long, HAProxy in PATH, and micromamba for Mosquitto's clients.
package link
