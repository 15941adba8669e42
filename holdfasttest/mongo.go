package holdfasttest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	mongostore "github.com/holdfast-mqtt/holdfast/internal/store/mongo"
)

// dropTimeout bounds the end of a test whose server has gone.
const dropTimeout = 10 * time.Second

// databasesInUse has the name of the test that uses each database, by its servers and name. Two sites
// on one database would see each other's messages.
var databasesInUse = struct {
	sync.Mutex
	by map[string]string
}{by: map[string]string{}}

// mongoDatabases are one site's databases, on a client that is for the test.
type mongoDatabases struct {
	url           string
	source, state *mongo.Database
}

// Databases returns what processor.Options needs, on one client that the site closes. Source has the site's
// messages. State starts empty, is for this site alone, and is dropped when the test ends, so it also suits the
// handler's own collections. It fails the test unless the site was started WithMongoDB.
func (s *Site) Databases(t testing.TB) (source, state *mongo.Database) {
	t.Helper()
	if s.mongo == nil {
		t.Fatal("holdfasttest: this site stores its messages in SQLite; start it with WithMongoDB")
	}
	return s.mongo.source, s.mongo.state
}

// StoreURL is the site's store.url, for another program: a MongoDB URL that names the database, or sqlite: and a path.
func (s *Site) StoreURL() string { return s.in.Store.URL }

func claimMongo(t testing.TB, given string) (*mongoDatabases, error) {
	if given == "" {
		return nil, errors.New("the URL is empty; give one such as mongodb://127.0.0.1:27017")
	}
	fresh := "holdfasttest_" + strings.ToLower(rand.Text()[:12])
	url, name, err := mongostore.WithDatabase(given, fresh)
	if err != nil {
		return nil, err
	}
	// The store's errors leave the password out, where the driver's might not.
	if err := installation.CheckStoreURL(url); err != nil {
		return nil, err
	}
	settings := options.Client().ApplyURI(url)
	if err := reserveDatabase(t, strings.Join(settings.Hosts, ",")+"/"+name); err != nil {
		return nil, err
	}
	client, err := mongo.Connect(settings)
	if err != nil {
		return nil, err
	}
	m := &mongoDatabases{url: url, source: client.Database(name), state: client.Database(fresh + "_state")}
	t.Cleanup(func() {
		if err := m.release(name == fresh); err != nil {
			t.Logf("holdfasttest: databases named %s… may be left on the server: %v", fresh, err)
		}
	})
	return m, nil
}

func reserveDatabase(t testing.TB, database string) error {
	databasesInUse.Lock()
	defer databasesInUse.Unlock()
	if other, taken := databasesInUse.by[database]; taken {
		return fmt.Errorf("a site of %s is using %s; leave the database out of the URL, and each site gets its own", other, database)
	}
	databasesInUse.by[database] = t.Name()
	t.Cleanup(func() {
		databasesInUse.Lock()
		defer databasesInUse.Unlock()
		delete(databasesInUse.by, database)
	})
	return nil
}

func (m *mongoDatabases) release(dropSource bool) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), dropTimeout)
	defer cancel()
	if dropSource {
		err = m.source.Drop(ctx)
	}
	return errors.Join(err, m.state.Drop(ctx), m.source.Client().Disconnect(ctx))
}
