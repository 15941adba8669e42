//go:build long

package tenants

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

func TestLongSharedPairAndASwitchUnderRunningWorkers(t *testing.T) {
	overlay, err := os.ReadFile("shared-pair.yaml")
	storetest.Must(t, err)
	s := site.New(t, string(overlay))
	s.Start(site.Broker, "a", "b")
	s.StartWorkers("old")
	publish := func(tenant string, n int) {
		s.Run("pub", "--tenant", tenant, fmt.Sprintf(`{"i": %q, "c": 1790000000}`, storetest.ID(n)))
	}
	wantSizes := func(wanted map[string]int64) {
		t.Helper()
		s.AwaitDrained()
		for name, size := range wanted {
			if got, err := s.Database.Collection(name).CountDocuments(t.Context(), bson.D{}); err != nil || got != size {
				t.Fatalf("%s has %d, want %d (%v)", name, got, size, err)
			}
		}
	}
	for _, tenant := range []string{"1", "2", "3", "4"} {
		s.Run("certs", "issue", "sensor", "--tenant", tenant)
		publish(tenant, 0)
	}
	wantSizes(map[string]int64{"messages": 2, "messages_acme": 1, "messages_globex": 1})

	changed := strings.Replace(string(overlay), "messages_acme", "acme_2027", 1)
	storetest.Must(t, os.WriteFile(filepath.Join(string(s.Dir), "overlay.yaml"), []byte(changed), 0o600))
	s.Start(site.Dedupe, "new")
	if list := string(s.Run("tenants", "list")); !strings.Contains(list, "differs") {
		t.Fatalf("the list is\n%s", list)
	}

	// Each message is sent twice, from before the switch until after it.
	switched, sent := make(chan []byte, 1), 1
	go func() {
		defer close(switched)
		switched <- s.Run("tenants", "switch", "2", "--json")
	}()
	var result []byte
	for running := true; running; sent++ {
		select {
		case result = <-switched:
			running = false
		default:
		}
		publish("2", sent)
		publish("2", sent/2)
	}
	if want := `"place":"acme_2027","configured":"acme_2027","state":"ok","earlier":["messages_acme"]`; !strings.Contains(string(result), want) {
		t.Fatalf("the switch printed %s", result)
	}
	before, err := s.Database.Collection("messages_acme").CountDocuments(t.Context(), bson.D{})
	storetest.Must(t, err)
	wantSizes(map[string]int64{"messages": 2, "messages_acme": before, "acme_2027": int64(sent) - before, "failed": 0})
	if listed := strings.Count(string(s.Run("messages", "--tenant", "2", "--json", "--limit", "0")), "\n"); listed != sent || before == int64(sent) {
		t.Errorf("%d of %d are listed, and %d are in the earlier place", listed, sent, before)
	}
}
