package linkframe_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func value(change func(*journal.Record)) *linkframe.Frame {
	r := journal.Record{
		Message:   wire.Message{Topic: "7/x", QoS: 1, Properties: wire.AppendUserProperty(nil, "k", "v"), Payload: []byte("on")},
		Publisher: &journal.Publisher{Tenant: "7", Name: "pump"}, Arrived: 5,
	}
	change(&r)
	return &linkframe.Frame{Message: &linkframe.Message{Record: linkframe.Record{Record: r}, IsValue: true, Served: []linkframe.Served{{Client: 1}}}}
}

func TestReadRefusesWhatNoClientCouldHaveSent(t *testing.T) {
	good := value(func(*journal.Record) {})
	encoded := linkframe.Append(nil, good)
	if read, size, err := linkframe.Read(bytes.NewReader(encoded)); err != nil || size != len(encoded) || !reflect.DeepEqual(&read, good) {
		t.Fatalf("read %+v of %d bytes, error %v", read, size, err)
	}
	for name, bad := range map[string][]byte{
		"a wildcard in a topic": linkframe.Append(nil, value(func(r *journal.Record) { r.Topic = "7/#" })),
		"QoS 3":                 linkframe.Append(nil, value(func(r *journal.Record) { r.QoS = 3 })),
		"cut properties":        linkframe.Append(nil, value(func(r *journal.Record) { r.Properties = r.Properties[:4] })),
		"a subscription ID":     linkframe.Append(nil, value(func(r *journal.Record) { r.Properties = wire.AppendSubscriptionID(nil, 1) })),
		"the last time":         linkframe.Append(nil, value(func(r *journal.Record) { r.SetStamp(journal.Stamp{Time: 1<<62 - 1}) })),
		"a bad filter":          linkframe.Append(nil, &linkframe.Frame{Listen: &linkframe.Listener{ID: 1, Filter: "#/x"}}),
		"no record":             {0, 0, 0, 3, 0xA1, 5, 0xA0},
		"a huge length":         {0xFF, 0xFF, 0xFF, 0xFF},
		"a cut frame":           encoded[:len(encoded)-1],
	} {
		if _, _, err := linkframe.Read(bytes.NewReader(bad)); err == nil {
			t.Errorf("%s was taken", name)
		}
	}
}
