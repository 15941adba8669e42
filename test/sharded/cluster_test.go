//go:build long && unix

package sharded

import (
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

var must = storetest.Must

func TestMain(m *testing.M) { site.Main(m) }

type cluster struct{ *testenv.Cluster }

func TestLongTwoShards(t *testing.T) {
	c := cluster{testenv.StartCluster(t, 3)}
	t.Run("other keys are refused", c.refusesOtherKeys)
	t.Run("what exists is sharded", c.shardsWhatExists)
	t.Run("a duplicate needs a majority", c.wantsAMajorityForADuplicate)
	t.Run("commands and devices", c.keepsCommands)
	// This one leaves a member dead.
	t.Run("stored once through moves and a kill", c.storesOnce)
}

// admin runs a command, given as extended JSON, on the database admin of a server.
func admin(t *testing.T, address, command string) {
	t.Helper()
	var parsed bson.D
	must(t, bson.UnmarshalExtJSON([]byte(command), false, &parsed))
	must(t, testenv.MongoDatabase(t, "mongodb://"+address+"/admin?directConnection=true").RunCommand(t.Context(), parsed).Err())
}

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if !store.IsPermanent(err) || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want a refusal with %q", err, word)
		}
	}
}

func (c cluster) refusesOtherKeys(t *testing.T) {
	for database, wrong := range map[string][2]string{
		"ranged":   {"messages", `{"_id": 1}`},
		"tenant":   {"failed", `{"tenant": "hashed"}`},
		"compound": {"inbox", `{"_id": "hashed", "route": 1}`},
	} {
		admin(t, c.Router.Addr(), `{"shardCollection": "`+database+"."+wrong[0]+`", "key": `+wrong[1]+`}`)
		wantRefusal(t, storetest.Open(t, c.URL(database)).Check(t.Context()), wrong[0]+" is sharded by", "twice", `reshard it by {_id: "hashed"}`)
	}
	admin(t, c.Router.Addr(), `{"shardCollection": "places.acme", "key": {"topic": 1}}`)
	wantRefusal(t, storetest.Open(t, c.URL("places")).SwitchPlace(t.Context(), "7", store.Place{Collection: "acme"}), "acme is sharded by", "topic")
}

func (c cluster) shardsWhatExists(t *testing.T) {
	db, behind := storetest.Open(t, c.URL("grown")), testenv.MongoDatabase(t, c.URL("grown"))
	_, err := behind.Collection("messages").InsertOne(t.Context(), bson.M{"_id": []byte(storetest.Message(0).Key)})
	must(t, err)
	_, err = behind.Collection("failed").InsertMany(t.Context(), slices.Repeat([]bson.M{{}}, 100_001))
	must(t, err)
	must(t, db.Check(t.Context()))
	db.Switch("7", store.Place{Database: "acme", Collection: "messages"})

	var sharded []string
	hashed := bson.M{"_id": bson.M{"$regex": "^(grown|acme)[.]"}, "key": bson.M{"_id": "hashed"}}
	must(t, behind.Client().Database("config").Collection("collections").Distinct(t.Context(), "_id", hashed).Decode(&sharded))
	slices.Sort(sharded)
	if !slices.Equal(sharded, []string{"acme.messages", "grown.inbox", "grown.messages"}) {
		t.Errorf("these are sharded: %q", sharded)
	}
	if warnings := db.NewWarnings(); len(warnings) != 1 || !strings.Contains(warnings[0], `sh.shardCollection("grown.failed"`) {
		t.Errorf("the warnings are %q", warnings)
	}
	outcomes, err := db.Insert(t.Context(), storetest.Messages(0, 2))
	must(t, err)
	if !outcomes[0].Taken || outcomes[1].Taken {
		t.Errorf("the outcomes are %+v", outcomes)
	}
}

// Older routers hid a shard's write-concern error behind a duplicate key.
func (c cluster) wantsAMajorityForADuplicate(t *testing.T) {
	db := storetest.Open(t, c.URL("unconfirmed"))
	db.Put(storetest.Messages(0, 50)...)
	shard := c.Shards[1].Members[0].Addr()
	admin(t, shard, `{"configureFailPoint": "failCommand", "mode": "alwaysOn", "data": {"failCommands": ["insert"], "failInternalCommands": true,
		"namespace": "unconfirmed.messages", "writeConcernError": {"code": 64, "errmsg": "no majority"}}}`)
	defer admin(t, shard, `{"configureFailPoint": "failCommand", "mode": "off"}`)
	if _, err := db.Insert(t.Context(), storetest.Messages(0, 50)); err == nil || !strings.Contains(err.Error(), "did not confirm") {
		t.Errorf("got %v", err)
	}
}
