package store_test

import (
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// A change of these would store each replayed message again. They were worked out from Key's comment, without its code.
func TestTheKeysOfReadRulesNeverChange(t *testing.T) {
	with := func(id string) *store.Message {
		return &store.Message{Tenant: "1", ID: id, Topic: "1/plug", CreatedNanos: 5, HasCreated: true}
	}
	for _, c := range []struct {
		key  store.Key
		want string
	}{
		{store.KeyOf(with("m-00017"), store.Position{}), "02000000000000000104f1e81bfa0000001103187639cb75d4e8b9a4d981a0dbda67e70000000000000005"},
		{store.KeyOfPayload(with("ON"), store.Position{}, []byte("21.5")), "02000000000000000104e8a0113300000000047d188d5c80b6048fd3c79338220c42405a8778629b310300"},
		{store.KeyOfPayload(with("7"), store.Position{}, []byte("21.5")), "020000000000000001020000000000000007045c0cad8d9b84a432cc27e9b2d7dd488e89b862d7b6e197eb"},
	} {
		if c.key.String() != c.want {
			t.Errorf("got %s, want %s", c.key, c.want)
		}
	}
}
