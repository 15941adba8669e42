// Package databases gives one test its own databases on a MongoDB server that others share.
package databases

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	mongostore "github.com/holdfast-mqtt/holdfast/internal/store/mongo"
)

// dropTimeout bounds the end of a test whose server has gone.
const dropTimeout = 10 * time.Second

// Pair is Holdfast's database and a processor's, on one client.
type Pair struct {
	// URL names Source.
	URL string
	// Servers are the URL's hosts.
	Servers       []string
	Source, State *mongo.Database
	// ownsSource is false for a database that the caller has named.
	ownsSource bool
}

// Open does not wait for the server. Source is the URL's database, or a new one if it names none.
// State is always new. An error never holds a password.
func Open(given string) (*Pair, error) {
	fresh := "holdfasttest_" + strings.ToLower(rand.Text()[:12])
	url, name, err := mongostore.WithDatabase(given, fresh)
	if err != nil {
		return nil, err
	}
	// The store's errors leave the password out, where the driver's might not.
	trial, err := mongostore.Open(url)
	if err != nil {
		return nil, err
	}
	if err := trial.Close(); err != nil {
		return nil, err
	}
	settings := options.Client().ApplyURI(url)
	client, err := mongo.Connect(settings)
	if err != nil {
		return nil, err
	}
	return &Pair{URL: url, Servers: settings.Hosts, Source: client.Database(name), State: client.Database(fresh + "_state"), ownsSource: name == fresh}, nil
}

// Drop removes the databases that Open has named.
func (p *Pair) Drop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, dropTimeout)
	defer cancel()
	if err := p.State.Drop(ctx); err != nil || !p.ownsSource {
		return err
	}
	return p.Source.Drop(ctx)
}

// Close ends the client's connections, within a second if the server is away.
func (p *Pair) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := p.Source.Client().Disconnect(ctx); !errors.Is(err, mongo.ErrClientDisconnected) {
		return err
	}
	return nil
}
