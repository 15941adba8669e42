package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"path/filepath"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

const (
	memberPort = ":27017"
	// answerTimeout is how long a member may take to be found.
	answerTimeout = 5 * time.Second
)

// memberState is what a member tells anyone who asks.
type memberState struct {
	// Set is empty until the member has a configuration.
	Set       string `bson:"setName"`
	Primary   bool   `bson:"isWritablePrimary"`
	Secondary bool   `bson:"secondary"`
}

// probeMember is a member's health check. One that is still catching up is not healthy, so a
// rolling restart waits for it.
func probeMember(ctx context.Context, keys string) error {
	state, err := askMember(ctx, keys, "127.0.0.1"+memberPort)
	if err == nil && !state.Primary && !state.Secondary {
		return errors.New("this member is neither primary nor secondary yet")
	}
	return err
}

func askMember(ctx context.Context, keys, address string) (state memberState, err error) {
	err = withClient(ctx, keys, options.Client().SetHosts([]string{address}).SetDirect(true), func(client *mongo.Client) error {
		return client.Database("admin").RunCommand(ctx, bson.D{{Key: "hello", Value: 1}}).Decode(&state)
	})
	return state, err
}

func withClient(ctx context.Context, keys string, o *options.ClientOptions, use func(*mongo.Client) error) error {
	certificates, err := pki.ReadCertificates(filepath.Join(keys, databaseCAFile))
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificates[0])
	// Polling leaves no request open, which the server would log as interrupted.
	o.SetTLSConfig(&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}).
		SetServerSelectionTimeout(answerTimeout).SetServerMonitoringMode(options.ServerMonitoringModePoll)
	client, err := mongo.Connect(o)
	if err != nil {
		return err
	}
	defer func() { _ = client.Disconnect(ctx) }() // the work is done by then
	return use(client)
}
