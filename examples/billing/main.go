// Command billing adds each meter's readings to its monthly invoice, exactly once. Run as many instances as
// you like. docs/processors.md explains how it works.
//
//	MONGODB_URL=mongodb://localhost:27017 go run ./examples/billing
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	url := os.Getenv("MONGODB_URL")
	if url == "" {
		return errors.New("set MONGODB_URL to the replica set that has the database holdfast")
	}
	client, err := mongo.Connect(options.Client().ApplyURI(url))
	if err != nil {
		return fmt.Errorf("MONGODB_URL: %w", err)
	}
	defer func() { _ = client.Disconnect(context.Background()) }()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return bill(ctx, client.Database("holdfast"), client.Database("billing"))
}
