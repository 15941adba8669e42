package holdfasttest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/holdfasttest/internal/databases"
)

// databasesInUse has the name of the test that uses each database, by its servers and name. Two sites
// on one database would see each other's messages.
var databasesInUse = struct {
	sync.Mutex
	by map[string]string
}{by: map[string]string{}}

// Databases returns what processor.Options needs, on one client that the site closes. Source has the site's
// messages. State starts empty, is for this site alone, and is dropped when the test ends, so it also suits the
// handler's own collections. It fails the test unless the site was started WithMongoDB.
func (s *Site) Databases(t testing.TB) (source, state *mongo.Database) {
	t.Helper()
	if s.mongo == nil {
		t.Fatal("holdfasttest: this site stores its messages in SQLite; start it with WithMongoDB")
	}
	return s.mongo.Source, s.mongo.State
}

// StoreURL is the site's store.url, for another program: a MongoDB URL that names the database, or sqlite: and a path.
func (s *Site) StoreURL() string { return s.in.Store.URL }

func claimMongo(t testing.TB, url string) (*databases.Pair, error) {
	if url == "" {
		return nil, errors.New("the URL is empty; give one such as mongodb://127.0.0.1:27017")
	}
	pair, err := databases.Open(url)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		if err := errors.Join(pair.Drop(context.Background()), pair.Close()); err != nil {
			t.Logf("holdfasttest: %s and %s may be left on the server: %v", pair.Source.Name(), pair.State.Name(), err)
		}
	})
	return pair, reserveDatabase(t, strings.Join(pair.Servers, ",")+"/"+pair.Source.Name())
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
