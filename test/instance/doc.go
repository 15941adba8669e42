// Package instance runs an instance of a processor group as a process of its own, so that a test can kill it,
// freeze it or weigh it. The process is the test's own binary, whose TestMain calls RunIfAsked.
package instance
