// Package group runs one instance of a processor group. Package processor offers it to Go programs, and
// "holdfast process" to all others.
//
// One instance of a group is its reader. It follows the store, and sorts the messages into a queue of 64
// partitions, so the store is read once however many instances there are. Each instance leases some
// partitions, and gives their messages to its handler. The handler's writes commit together with a mark for
// each message. Only the marks keep a message from taking effect twice; positions, the queue and leases
// save work and keep the order.
package group
