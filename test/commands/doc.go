// Package commands tests commands and the record of devices from end to end, with a real process for each role.
// Its tests have the build tag long. -seed chooses another run.
package commands
