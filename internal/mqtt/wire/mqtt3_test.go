package wire_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const bridgeSubscribe = "82| 0001 0001'#' 01 000a'$share/g/a' 01"

var bridges = map[string]wire.Version{
	"10| 0004'MQTT' 84 00 003c 0001'b'":   wire.V311,
	"10| 0006'MQIsdp' 83 00 003c 0001'b'": wire.V31,
}

func TestABridgeSubscribesWithoutEcho(t *testing.T) {
	for connect, version := range bridges {
		decoder := wire.Decoder{MaxSize: 1024}
		var p wire.Packet
		if _, err := decoder.Decode(framed(t, connect), &p); err != nil || p.Connect.Version != version {
			t.Fatalf("%s: got %+v, error %v", connect, p.Connect, err)
		}
		want := []wire.Subscription{{Filter: "#", QoS: 1, NoLocal: true, RetainAsPublished: true}, {Filter: "$share/g/a", QoS: 1, RetainAsPublished: true}}
		if _, err := decoder.Decode(framed(t, bridgeSubscribe), &p); err != nil || !slices.Equal(p.Subscriptions, want) {
			t.Errorf("%s: got %+v, error %v", connect, p.Subscriptions, err)
		}
	}
}

func TestAnUnknownLevelIsRefusedInTheClientsForm(t *testing.T) {
	const old, current = "20| 00 01", "20| 00 84 00"
	for protocol, want := range map[string]string{
		"0006'MQIsdp' 02": old, "0006'MQIsdp' 82": old, "0006'MQIsdp' 04": old, "0006'MQIsdp' 05": old,
		"0004'MQTT' 00": old, "0004'MQTT' 03": old, "0004'MQTT' 83": old,
		"0004'MQTT' 85": current, "0004'MQTT' 06": current,
	} {
		decoder := wire.Decoder{MaxSize: 1024}
		_, err := decoder.Decode(framed(t, "10| "+protocol+" 02 0000 0000"), new(wire.Packet))
		if err == nil {
			t.Fatalf("%s is accepted", protocol)
		}
		if got := (wire.Encoder{Version: decoder.Version}).Refuse(nil, &wire.Error{Reason: err.Reason}); !bytes.Equal(got, framed(t, want)) {
			t.Errorf("%s: got %x, want %s", protocol, got, want)
		}
	}
}

// A size of zero is a packet that ends the connection.
var skimmed = []struct {
	name, packet string
	size         int
	topic        string
	reason       wire.Reason
}{
	{"too large", "32 ff7f 0003'a/b' 0007", 3 + 16383, "a/b", wire.PacketTooLarge},
	{"at the upper limit", "34 fbffff1f 0001'a' 0007", wire.MaxSkimSize, "a", wire.PacketTooLarge},
	{"a wildcard", "32| 0002'+1' 0007", 8, "+1", wire.TopicInvalid},
	{"Latin-1", "32| 0001 e4 0007", 7, "\xe4", wire.TopicInvalid},
	{"no topic", "32| 0000 0007", 6, "", wire.TopicInvalid},
	{name: "over the upper limit", packet: "34 fcffff1f 0001'a' 0007"},
	{name: "packet ID 0", packet: "32 ff7f 0001'a' 0000"},
	{name: "QoS 3", packet: "36 ff7f 0001'a' 0007"},
	{name: "a topic past the end", packet: "32 ff7f ffff'a'"},
	{name: "DUP at QoS 0", packet: "38| 0001'a'"},
	{name: "no PUBLISH", packet: "82 ff7f 0007 0001'a'"},
}

func TestSkim(t *testing.T) {
	for _, c := range skimmed {
		t.Run(c.name, func(t *testing.T) {
			data, decoder := framed(t, c.packet), wire.Decoder{MaxSize: 1024, Version: wire.V311}
			var p wire.Packet
			for range 2 { // a topic that was refused must not be remembered as a good one
				if _, err := decoder.Decode(data, &p); err == nil {
					t.Fatal("Decode accepts it")
				}
			}
			_, size := decoder.Skim(data, &p)
			if size != c.size || size > 0 && (p.ID != 7 || p.Message.Topic != c.topic || p.Refusal.Reason != c.reason) {
				t.Fatalf("got size %d and %+v", size, p)
			}
			if head, _ := decoder.Skim(data[:len(data)-1], &p); size > 0 && head != len(data) {
				t.Errorf("with a byte missing, it asks for %d of %d", head, len(data))
			}
			if _, size := (&wire.Decoder{MaxSize: 1024, Version: wire.V5}).Skim(data, &p); size != 0 {
				t.Error("it is skimmed in MQTT 5")
			}
		})
	}
}

// checkSkim returns the size of a refused packet that can be passed over, or zero.
func checkSkim(t *testing.T, decoder *wire.Decoder, data []byte) int {
	var p wire.Packet
	head, size := decoder.Skim(data, &p)
	if head > size || size > wire.MaxSkimSize {
		t.Fatalf("a head of %d in a packet of %d", head, size)
	}
	if size > 0 && head <= len(data) && (p.Refusal == nil || p.Message.Payload != nil || (p.ID == 0) != (p.Message.QoS == 0)) {
		t.Fatalf("skimmed %+v", p)
	}
	return size
}
