package main

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestReportsAndObeys(t *testing.T) {
	authority := brokertest.NewAuthority(t)
	b := brokertest.Start(t, authority, nil)
	files := authority.Files(t, pki.Identity{Tenant: "1", Name: "pump", Role: "device"})
	s := settings{brokers: brokertest.FreeAddress(t) + "," + b.URL(), ca: files.CA, cert: files.Cert, key: files.Key, outbox: t.TempDir(), count: 3}
	output, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = output.Close() }()
	log := slog.New(slog.NewTextHandler(output, nil))

	if err := run(t.Context(), s, log); err != nil {
		t.Fatal(err)
	}
	if backlog := b.Status().Routes[0].Backlog; backlog != 3 {
		t.Fatalf("the broker has %d readings, want 3", backlog)
	}

	// This broker runs without a store, so the command waits in the session that the first run has left.
	office, err := client.Open(client.Options{Brokers: []string{b.URL()}, TLS: authority.Client(t, "1", "office", "application"), Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = office.Close() }()
	if _, err := office.Publish(t.Context(), client.Message{Topic: "1/pump/commands", Body: command{"stop"}}); err != nil {
		t.Fatal(err)
	}
	if err := office.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.count, s.every = 0, time.Hour
	result := make(chan error, 1)
	go func() { result <- run(ctx, s, log) }()
	testenv.Eventually(t, "the command", func() bool {
		logged, _ := os.ReadFile(output.Name())
		return bytes.Contains(logged, []byte("action=stop"))
	})
	cancel()
	if err := <-result; err != nil {
		t.Fatal(err)
	}
}
