// Package processor gives each message that Holdfast stores to a handler, so that it takes effect exactly once.
//
// The handler's writes to MongoDB commit in one transaction with a mark for each of its messages. A message
// that comes again, as after a crash or a restore, finds its mark and is skipped. Commands for devices,
// given to Send, commit in that transaction too. Any number of programs can run one group, and share its work.
// docs/processors.md is the manual.
package processor
