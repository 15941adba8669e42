package mongo_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// useAsWorker makes every call that the workers make.
func useAsWorker(t *testing.T, db *storetest.Database) {
	t.Helper()
	ctx := t.Context()
	storetest.Must(t, db.Check(ctx))
	batch := storetest.Batch(storetest.Raw(0))
	db.Add(batch)
	db.Put(storetest.Message(0))
	lease, err := db.Claim(ctx, "d", time.Hour)
	storetest.Must(t, err)
	failures := []store.Failure{{Arrival: batch.Arrival(0), Reason: store.ReasonBadID}}
	_, beatErr := db.Beat(ctx, store.Worker{Role: "dedupe", Name: "d"})
	storetest.Must(t, errors.Join(beatErr, db.Renew(ctx, lease, time.Hour), db.Complete(ctx, lease, 1),
		db.AddFailures(ctx, failures), db.UpdateFailures(ctx, failures), db.DeleteFailures(ctx, []store.Position{failures[0].Position}),
		db.ForgetWorkers(ctx, time.Hour), db.SetSubscriptions(ctx, "a", "b", nil)))
	db.WantCounts(store.Counts{Messages: 1})
}

func TestLoginsAndPrivileges(t *testing.T) {
	t.Parallel()
	server := testenv.StartAuthenticatedMongod(t)
	admin(t, server.URL(), `{"createRole": "noFailed", "roles": [{"role": "read", "db": "holdfast"}], "privileges": [
		{"resource": {"db": "holdfast", "collection": ""}, "actions": ["createIndex", "update", "remove"]},
		{"resource": {"db": "holdfast", "collection": "meta"}, "actions": ["insert"]},
		{"resource": {"db": "holdfast", "collection": "inbox"}, "actions": ["insert"]},
		{"resource": {"db": "holdfast", "collection": "messages"}, "actions": ["insert"]}]}`)
	for user, db := range map[string]string{"read": "holdfast", "readWrite": "holdfast", "noFailed": "admin"} {
		admin(t, server.URL(), fmt.Sprintf(`{"createUser": %[1]q, "pwd": "hunter@2", "roles": [{"role": %[1]q, "db": %q}]}`, user, db))
	}
	open := func(credentials string) *storetest.Database {
		return storetest.Open(t, "mongodb://"+credentials+server.Addr()+"/holdfast?authSource=admin")
	}

	reader := open("read:hunter%402@")
	reader.WantCounts(store.Counts{}) // before any worker has set the store up
	useAsWorker(t, open("readWrite:hunter%402@"))
	if stats := reader.Status(); stats.Messages != 1 || len(stats.Workers) != 1 || stats.Duplicates != 1 || stats.Members != nil || len(stats.Warnings) > 0 {
		t.Errorf("the reader sees %+v", stats)
	}
	if len(reader.Stored(store.Query{Limit: 5})) != 1 || len(reader.Failures(store.FailedQuery{})) != 0 {
		t.Error("the reader's lists are wrong")
	}
	root, streamed := storetest.Open(t, server.URL()), errors.New("streamed")
	err := reader.Follow(t.Context(), store.Query{}, func(m store.Message) error {
		if m.ID == storetest.ID(1) {
			return streamed
		}
		root.Put(storetest.Message(1))
		return nil
	})
	if !errors.Is(err, streamed) {
		t.Errorf("following gave %v", err)
	}
	if members := root.Status().Members; len(members) != 1 || members[0] != (store.Member{Name: server.Addr(), State: "PRIMARY", Healthy: true}) {
		t.Errorf("the members are %+v", members)
	}

	// A user whose rights name the collections of the first release is told that the groups are hidden, and can take a backup.
	var privileges []string
	for _, collection := range []string{"inbox", "messages", "failed", "meta", "workers", "canaries", "subscriptions"} {
		privileges = append(privileges, fmt.Sprintf(`{"resource": {"db": "holdfast", "collection": %q}, "actions": ["find", "listIndexes"]}`, collection))
	}
	admin(t, server.URL(), `{"createRole": "named", "roles": [], "privileges": [`+strings.Join(privileges, ",")+`]}`)
	admin(t, server.URL(), `{"createUser": "named", "pwd": "hunter2", "roles": ["named"]}`)
	open("readWrite:hunter%402@").Report(store.GroupReport{GroupID: store.GroupID{Name: "billing"}})
	named := open("named:hunter2@")
	_, err = named.GroupReports(t.Context())
	if len(reader.Groups()) != 1 || !errors.Is(err, store.ErrReportsHidden) || slices.Contains(dumpInto(t, named, nil), store.ProcessorsCollection) {
		t.Error("only the user that may read the reports should see them")
	}

	for credentials, words := range map[string][]string{
		"readWrite:hunter3@":   {"refused the login", "check the user name and the password"},
		"nobody:hunter3@":      {"refused the login", "authSource"},
		"":                     {"requires authentication", "user:password@"},
		"read:hunter%402@":     {"lacks a privilege", "role readWrite on the database holdfast"},
		"noFailed:hunter%402@": {`lacks a privilege (insert: "failed")`},
	} {
		db := open(credentials)
		err := store.NewContact(new(storetest.Log).Logger()).Await(t.Context(), db)
		t.Log(err)
		wantWords(t, err, words...)
		if strings.Contains(err.Error(), "hunter") {
			t.Errorf("the password is in %v", err)
		}
	}
}

func TestStandaloneServerWorksWithOneWarning(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t, testenv.StartStandaloneMongod(t).URL())
	var log storetest.Log
	for range 2 {
		storetest.Must(t, store.NewContact(log.Logger()).Await(t.Context(), db))
	}
	if log.Count("standalone") != 1 || log.Count("--replSet") != 1 || len(db.Status().Warnings) != 1 {
		t.Errorf("the log is %s", &log)
	}
	useAsWorker(t, db)
	wantWords(t, db.Follow(t.Context(), store.Query{}, nil), "standalone", "--replSet")
}

func TestWrongAddressSaysWhatToCheck(t *testing.T) {
	t.Parallel()
	const quick = "serverSelectionTimeoutMS=300"
	absent := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	shared, _, _ := strings.Cut(testenv.MongoURL(t), "?")
	for url, words := range map[string]string{
		"mongodb://u:hunter2@" + absent + "/holdfast?" + quick: absent + ": connection refused; check that it runs",
		shared + "?replicaSet=other&" + quick:                  `replica set "other"; correct or remove replicaSet`,
		shared + "?directConnection=true&tls=true&" + quick:    "tls and tlsCertificateKeyFile",
	} {
		awaitCause(t, storetest.Open(t, url), words)
	}
}

// awaitCause checks until the driver has heard from the server.
func awaitCause(t *testing.T, db *storetest.Database, words string) {
	t.Helper()
	testenv.Eventually(t, words, func() bool {
		err := db.Check(t.Context())
		t.Log(err)
		if err == nil || store.IsPermanent(err) || strings.Contains(err.Error(), "hunter") {
			t.Fatal("want an error without the password that is worth a retry")
		}
		return strings.Contains(err.Error(), words)
	})
}

func TestTLSFromTheURL(t *testing.T) {
	t.Parallel()
	authority, err := pki.EnsureAuthority(t.TempDir())
	storetest.Must(t, err)
	files, err := authority.Issue(pki.Broker("mongo"), "127.0.0.1")
	storetest.Must(t, err)
	certificate, certErr := os.ReadFile(files.Cert)
	key, keyErr := os.ReadFile(files.Key)
	both := filepath.Join(t.TempDir(), "both.pem")
	storetest.Must(t, errors.Join(certErr, keyErr, os.WriteFile(both, append(certificate, key...), 0o600)))
	server := testenv.StartMongod(t, "--tlsMode", "preferTLS", "--tlsCertificateKeyFile", both, "--tlsCAFile", files.CA, "--tlsAllowConnectionsWithoutCertificates")
	admin(t, server.URL(), `{"setParameter": 1, "tlsMode": "requireTLS"}`)

	useAsWorker(t, storetest.Open(t, server.URL()+"&tls=true&tlsCAFile="+files.CA))
	const quick = "&serverSelectionTimeoutMS=300"
	awaitCause(t, storetest.Open(t, server.URL()+quick+"&tls=true"), "as tlsCAFile")
	awaitCause(t, storetest.Open(t, server.URL()+quick), "tls and tlsCertificateKeyFile")
}

func TestOtherUniqueIndexNeverPassesForADuplicate(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "mongo")
	db.Put(storetest.Message(0))
	index := bson.M{"name": "one_a_topic", "key": bson.M{"topic": 1}, "unique": true}
	db.Tamper("", bson.D{{Key: "createIndexes", Value: "messages"}, {Key: "indexes", Value: bson.A{index}}})
	_, err := db.Insert(t.Context(), storetest.Messages(1, 2))
	wantWords(t, err, "one_a_topic", "drop it")
	if errors.Is(err, store.ErrRefused) {
		t.Errorf("the message gets the blame for %v", err)
	}
	err = store.NewContact(new(storetest.Log).Logger()).Await(t.Context(), storetest.Open(t, db.URL))
	wantWords(t, err, "one_a_topic", "drop it")
}

func TestFollowWaitsOutACrash(t *testing.T) {
	t.Parallel()
	server := testenv.StartMongod(t)
	db := storetest.Open(t, server.URL())
	put := func(n int) {
		testenv.Eventually(t, "an insert", func() bool {
			_, err := db.Insert(t.Context(), storetest.Messages(n, n+1))
			return err == nil
		})
	}
	put(0)
	visited, goOn := make(chan string, 10), make(chan struct{})
	storetest.Start(t, func(ctx context.Context) error {
		return db.Follow(ctx, store.Query{}, func(m store.Message) error {
			visited <- m.ID
			select {
			case <-goOn:
			case <-ctx.Done():
			}
			return nil
		})
	})
	expect := func(n int) {
		t.Helper()
		testenv.Eventually(t, "a message", func() bool { return len(visited) > 0 })
		if id := <-visited; id != storetest.ID(n) {
			t.Fatalf("got %s, want message %d", id, n)
		}
	}
	expect(0)
	put(1)
	goOn <- struct{}{}
	expect(1)
	put(2) // while the follower is busy
	server.Kill()
	close(goOn)
	_, err := db.Stats(t.Context())
	wantWords(t, err, "")
	server.Start()
	put(3)
	expect(2)
	expect(3)
	db.Tamper("", bson.D{{Key: "drop", Value: "messages"}})
	put(4)
	expect(4)
}

func TestStoreThatCouldLoseItsRecordsIsRefused(t *testing.T) {
	t.Parallel()
	for _, collection := range []string{"meta", "subscriptions"} {
		db := storetest.New(t, "mongo")
		db.Apply(`{"create": "@place", "capped": true, "size": 4096, "max": 1}`, collection)
		wantWords(t, db.Check(t.Context()), collection+" is capped")
	}
}
