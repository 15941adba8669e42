// Package devices runs the examples of docs/devices.md against brokers that die, freeze and refuse. Its tests
// need the build tag long, Debian's python3-paho-mqtt and libmosquitto-dev, a C compiler, micromamba, and Node.js with npm.
package devices
