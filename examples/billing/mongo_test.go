//go:build long

package main

import (
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// mongoURL starts a replica set. It is all that you must replace in a copy of this example, as with
// testcontainers' MongoDB module or the URL of a server of your own. A URL that names no database gives
// each test a new one.
func mongoURL(t *testing.T) string {
	return "mongodb://" + testenv.StartMongod(t).Addr() + "/?directConnection=true"
}
