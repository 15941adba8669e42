package wire_test

import (
	"bytes"
	"encoding/hex"
	"flag"
	"reflect"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"pgregory.net/rapid"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// unhex reads hex digits, with 'text' for ASCII.
func unhex(t testing.TB, text string) (data []byte) {
	for i, part := range strings.Split(text, "'") {
		if i%2 == 1 {
			data = append(data, part...)
			continue
		}
		decoded, err := hex.DecodeString(strings.ReplaceAll(part, " ", ""))
		if err != nil {
			t.Fatal(err)
		}
		data = append(data, decoded...)
	}
	return data
}

// framed fills in the remaining length, where the text has | in its place.
func framed(t testing.TB, text string) []byte {
	first, body, found := strings.Cut(text, "|")
	if !found {
		return unhex(t, text)
	}
	rest := unhex(t, body)
	return append(append(unhex(t, first), byte(len(rest))), rest...)
}

const (
	fresh    wire.Version = 0
	connect5              = "10| 0004'MQTT' 05"
	connect4              = "10| 0004'MQTT' 04"
)

var violations = []struct {
	name    string
	version wire.Version
	packet  string
	want    wire.Reason
}{
	{"MQTT-1.5.4-1 a topic that is not UTF-8", wire.V5, "30| 0002 c328 00", wire.MalformedPacket},
	{"MQTT-1.5.4-1 a surrogate", wire.V5, "30| 0003 eda080 00", wire.MalformedPacket},
	{"MQTT-1.5.4-2 NUL in a topic", wire.V311, "30| 0002 6100", wire.MalformedPacket},
	{"MQTT-1.5.5-1 a length that is not the shortest", wire.V5, "c0 8000", wire.MalformedPacket},
	{"1.5.5 a length of five bytes", wire.V5, "30 ffffffff01", wire.MalformedPacket},
	{"MQTT-1.5.7-1 a user property that is not UTF-8", wire.V5, "30| 0001'a' 07 26 0001'k' 0001 ff", wire.MalformedPacket},
	{"2.1.2 packet type 0", wire.V5, "00 00", wire.MalformedPacket},
	{"2.1.2 a server's packet", wire.V5, "d0 00", wire.ProtocolError},
	{"MQTT-2.1.3-1 flags on PINGREQ", wire.V5, "c1 00", wire.MalformedPacket},
	{"MQTT-2.2.1-3 packet ID 0", wire.V5, "32| 0001'a' 0000 00", wire.ProtocolError},
	{"MQTT-2.2.2-1 no property length", wire.V5, "30| 0001'a'", wire.MalformedPacket},
	{"2.2.2.2 a property of another packet", wire.V5, "30| 0001'a' 05 11 00000001", wire.MalformedPacket},
	{"2.2.2.2 an unknown property", wire.V5, "30| 0001'a' 02 7f 00", wire.MalformedPacket},
	{"2.2.2 a property past its list", wire.V5, "30| 0001'a' 02 02 00000001", wire.MalformedPacket},
	{"3.3.2.3 a repeated property", wire.V5, "30| 0001'a' 04 0101 0101", wire.ProtocolError},
	{"MQTT-3.1.0-1 no CONNECT first", fresh, "c0 00", wire.ProtocolError},
	{"MQTT-3.1.0-2 a second CONNECT", wire.V5, connect5 + "02 0000 00 0000", wire.ProtocolError},
	{"MQTT-3.1.2-1 another protocol", fresh, "10| 0004'HTTP' 05 02 0000 00 0000", wire.MalformedPacket},
	{"MQTT-3.1.2-2 version 6", fresh, "10| 0004'MQTT' 06 02 0000 00 0000", wire.UnsupportedVersion},
	{"MQTT-3.1.2-2 version 3.0", fresh, "10| 0006'MQIsdp' 02 02 0000 0000", wire.UnsupportedVersion},
	{"MQTT-1.5.5-1 a CONNECT's length that is not the shortest", fresh, "10 8d00 0004'MQTT' 05 02 0000 00 0000", wire.MalformedPacket},
	{"MQTT-1.5.5-1 a property length that is not the shortest", wire.V5, "30| 0001'a' 8000", wire.MalformedPacket},
	{"3.1.1 DUP on SUBSCRIBE", wire.V311, "8a| 0001 0001'a' 01", wire.MalformedPacket},
	{"MQTT-3.1.2-3 the reserved flag", fresh, connect5 + "03 0000 00 0000", wire.MalformedPacket},
	{"MQTT-3.1.2-9 a will flag without a will", fresh, connect5 + "06 0000 00 0000", wire.MalformedPacket},
	{"MQTT-3.1.2-11 will QoS without a will", fresh, connect5 + "0a 0000 00 0000", wire.MalformedPacket},
	{"MQTT-3.1.2-12 will QoS 3", fresh, connect5 + "1e 0000 00 0000 00 0001'a' 0000", wire.MalformedPacket},
	{"MQTT-3.1.2-13 will retain without a will", fresh, connect5 + "22 0000 00 0000", wire.MalformedPacket},
	{"MQTT-3.1.2-16 a user name without its flag", fresh, connect5 + "02 0000 00 0000 0001'u'", wire.MalformedPacket},
	{"MQTT-3.1.2-17 a user name flag without one", fresh, connect5 + "82 0000 00 0000", wire.MalformedPacket},
	{"MQTT-3.1.2-19 a password flag without one", fresh, connect5 + "42 0000 00 0000", wire.MalformedPacket},
	{"3.1.1 a password without a user name", fresh, connect4 + "42 0000 0000 0000", wire.MalformedPacket},
	{"3.1.2.11.3 Receive Maximum 0", fresh, connect5 + "02 0000 03 210000 0000", wire.ProtocolError},
	{"3.1.2.11.4 Maximum Packet Size 0", fresh, connect5 + "02 0000 05 2700000000 0000", wire.ProtocolError},
	{"3.1.2.11.7 Request Problem Information 2", fresh, connect5 + "02 0000 02 1702 0000", wire.ProtocolError},
	{"3.1.2.11.10 authentication data alone", fresh, connect5 + "02 0000 03 160000 0000", wire.ProtocolError},
	{"MQTT-3.1.3-3 no client ID", fresh, connect5 + "02 0000 00", wire.MalformedPacket},
	{"MQTT-3.1.3-4 a client ID that is not UTF-8", fresh, connect5 + "02 0000 00 0001ff", wire.MalformedPacket},
	{"MQTT-3.2.2-15 one byte over the limit, judged by its header", wire.V5, "30 fe07", wire.PacketTooLarge},
	{"MQTT-3.3.1-2 DUP at QoS 0", wire.V5, "38| 0001'a' 00", wire.MalformedPacket},
	{"MQTT-3.3.1-4 QoS 3", wire.V5, "36| 0001'a' 0001 00", wire.MalformedPacket},
	{"MQTT-3.3.2-2 a wildcard in a topic", wire.V5, "30| 0003'a/+' 00", wire.TopicInvalid},
	{"MQTT-3.3.2-8 alias 0", wire.V5, "30| 0001'a' 03 230000", wire.AliasInvalid},
	{"MQTT-3.3.2-14 a wildcard in a response topic", wire.V5, "30| 0001'a' 04 08 0001'#'", wire.ProtocolError},
	{"MQTT-4.7.3-1 neither topic nor alias", wire.V5, "30| 0000 00", wire.ProtocolError},
	{"MQTT-3.3.4-6 a subscription identifier in a PUBLISH", wire.V5, "30| 0001'a' 02 0b01", wire.ProtocolError},
	{"MQTT-3.4.2-1 a reason code of another packet", wire.V5, "40| 0001 92", wire.ProtocolError},
	{"3.1.1 a PUBACK with a reason code", wire.V311, "40| 0001 00", wire.MalformedPacket},
	{"MQTT-3.6.1-1 PUBREL without its flags", wire.V5, "60| 0001", wire.MalformedPacket},
	{"MQTT-3.8.1-1 SUBSCRIBE without its flags", wire.V5, "80| 0001 00 0001'a' 00", wire.MalformedPacket},
	{"3.8.2.1.2 subscription identifier 0", wire.V5, "82| 0001 02 0b00 0001'a' 00", wire.ProtocolError},
	{"MQTT-3.8.3-2 no filter", wire.V5, "82| 0001 00", wire.ProtocolError},
	{"3.8.3 a filter without options", wire.V5, "82| 0001 00 0001'a'", wire.MalformedPacket},
	{"MQTT-3.8.3-4 No Local on a share", wire.V5, "82| 0001 00 000a'$share/g/a' 04", wire.ProtocolError},
	{"MQTT-3.8.3-5 reserved options", wire.V5, "82| 0001 00 0001'a' 40", wire.MalformedPacket},
	{"3.8.3.1 Retain Handling 3", wire.V5, "82| 0001 00 0001'a' 30", wire.ProtocolError},
	{"3.1.1 options of version 5", wire.V311, "82| 0001 0001'a' 04", wire.MalformedPacket},
	{"MQTT-3.10.1-1 UNSUBSCRIBE without its flags", wire.V5, "a0| 0001 00 0001'a'", wire.MalformedPacket},
	{"MQTT-3.10.3-2 UNSUBSCRIBE of nothing", wire.V5, "a2| 0001 00", wire.ProtocolError},
	{"3.12 a PINGREQ with a body", wire.V5, "c0| 00", wire.MalformedPacket},
	{"MQTT-3.14.1-1 flags on DISCONNECT", wire.V5, "e1 00", wire.MalformedPacket},
	{"MQTT-3.14.2-1 a server's reason for DISCONNECT", wire.V5, "e0| 8e", wire.ProtocolError},
	{"MQTT-4.12.0-7 AUTH without a method", wire.V5, "f0 00", wire.ProtocolError},
}

func TestViolations(t *testing.T) {
	for _, c := range violations {
		t.Run(c.name, func(t *testing.T) {
			decoder := wire.Decoder{MaxSize: 1024, Version: c.version}
			if _, err := decoder.Decode(framed(t, c.packet), new(wire.Packet)); err == nil || err.Reason != c.want || err.Detail == "" {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

var legal = []struct {
	name    string
	version wire.Version
	packet  string
	want    wire.Packet
}{
	{"DISCONNECT with only a reason", wire.V5, "e0| 04", wire.Packet{Type: wire.TypeDisconnect, Reason: wire.DisconnectWithWill}},
	{"DISCONNECT with an expiry", wire.V5, "e0| 00 05 1100000007", wire.Packet{Type: wire.TypeDisconnect, SessionExpiry: new(uint32(7))}},
	{"PUBREC with a reason string", wire.V5, "50| 0102 97 04 1f0001'x'", wire.Packet{Type: wire.TypePubrec, ID: 0x102, Reason: wire.QuotaExceeded}},
	{"MQTT-1.5.4-3 a byte-order mark stays", wire.V311, "31| 0003 efbbbf 'x'", wire.Packet{
		Type: wire.TypePublish, Message: wire.Message{Topic: "\ufeff", Retain: true, Properties: []byte{}, Payload: []byte("x")},
	}},
	{"an empty will and a password alone", fresh, connect5 + "6c 003c 00 0001'c' 05 1800000009 0001'w' 0000 0000", wire.Packet{
		Type: wire.TypeConnect, Connect: &wire.Connect{
			Version: wire.V5, ClientID: "c", KeepAlive: 60, ReceiveMaximum: 65535, WantsProblems: true, Password: []byte{},
			Will: &wire.Will{Delay: 9, Message: wire.Message{Topic: "w", QoS: 1, Retain: true, Properties: []byte{}, Payload: []byte{}}},
		},
	}},
	{"every kind of credentials", fresh, connect5 + "c0 0000 08 150001'm' 160001'd' 0000 0001'u' 0002 ff00", wire.Packet{
		Type: wire.TypeConnect, Connect: &wire.Connect{
			Version: wire.V5, ReceiveMaximum: 65535, WantsProblems: true, AuthMethod: "m", AuthData: []byte("d"), UserName: "u", Password: []byte{0xFF, 0},
		},
	}},
	{"a persistent 3.1.1 session never expires", fresh, connect4 + "00 0000 0001'c'", wire.Packet{
		Type: wire.TypeConnect, Connect: &wire.Connect{Version: wire.V311, ClientID: "c", ReceiveMaximum: 65535, SessionExpiry: wire.NeverExpires},
	}},
	{"3.1 with unused flags, and without the credentials that it announces", fresh, "10| 0006'MQIsdp' 03 eb 0000 0001'c'", wire.Packet{
		Type: wire.TypeConnect, Connect: &wire.Connect{Version: wire.V31, ClientID: "c", CleanStart: true, ReceiveMaximum: 65535},
	}},
	{"3.1 repeats PUBREL with DUP", wire.V31, "6a| 0001", wire.Packet{Type: wire.TypePubrel, ID: 1}},
	{"3.1.1 a length that is not the shortest", wire.V311, "40 82808000 0001", wire.Packet{Type: wire.TypePuback, ID: 1}},
	{"3.1.1 such a length in CONNECT", fresh, "10 8c00 0004'MQTT' 04 02 0000 0000", wire.Packet{
		Type: wire.TypeConnect, Connect: &wire.Connect{Version: wire.V311, CleanStart: true, ReceiveMaximum: 65535},
	}},
	{"every subscription option", wire.V5, "82| 0001 03 0b8001 0001'a' 2e", wire.Packet{Type: wire.TypeSubscribe, ID: 1, Subscriptions: []wire.Subscription{
		{Filter: "a", ID: 128, QoS: 2, NoLocal: true, RetainAsPublished: true, RetainHandling: wire.RetainNever},
	}}},
}

func TestLegalPackets(t *testing.T) {
	for _, c := range legal {
		t.Run(c.name, func(t *testing.T) {
			data, decoder := framed(t, c.packet), wire.Decoder{MaxSize: 1024, Version: c.version}
			var got wire.Packet
			for n := range data {
				if size, err := decoder.Decode(data[:n], &got); err != nil || size <= n {
					t.Fatalf("the first %d bytes gave size %d and error %v", n, size, err)
				}
			}
			size, err := decoder.Decode(append(data, 0xC0, 0), &got)
			clear(data)
			if err != nil || size != len(data) || !reflect.DeepEqual(got, c.want) {
				t.Errorf("got %+v, size %d, error %v", got, size, err)
			}
		})
	}
}

const connectWithMethod = connect5 + "02 0000 04 150001'm' 0000"

var authPackets = map[string]wire.Reason{
	"f0| 18 08 150001'm' 160001'd'": wire.Success,
	"f0| 19 08 160001'd' 150001'm'": wire.Success,
	"f0| 18 04 150001'x'":           wire.ProtocolError, // MQTT-4.12.0-5
	"f0| 18 04 160001'd'":           wire.ProtocolError,
	"f0| 00 04 150001'm'":           wire.ProtocolError, // only a server says Success
	"f0 00":                         wire.ProtocolError,
	"f1| 18 04 150001'm'":           wire.MalformedPacket, // MQTT-3.15.1-1
}

func TestAuth(t *testing.T) {
	for packet, want := range authPackets {
		decoder, data := wire.Decoder{MaxSize: 1024}, framed(t, packet)
		var got wire.Packet
		if _, err := decoder.Decode(framed(t, connectWithMethod), &got); err != nil {
			t.Fatal(err)
		}
		_, err := decoder.Decode(data, &got)
		clear(data)
		if err != nil && err.Reason != want || err == nil && (want != wire.Success || string(got.Auth.Data) != "d") {
			t.Errorf("%s: got %+v and error %v, want %v", packet, got.Auth, err, want)
		}
	}
}

func TestAnOversizePacketIsDescribedByWhatHasArrived(t *testing.T) {
	for packet, want := range map[string]wire.Error{
		"34 ff7f 0003'a/b' 00": {Publish: true, Topic: "a/b", QoS: 2},
		"32 ff7f 0003'a/'":     {Publish: true, QoS: 1},
		"30 ff7f 0001 ff":      {Publish: true},
		"82 ff7f 0001'a'":      {},
	} {
		_, got := (&wire.Decoder{MaxSize: 1024, Version: wire.V5}).Decode(unhex(t, packet), new(wire.Packet))
		want.Reason, want.Detail = wire.PacketTooLarge, got.Detail
		if *got != want {
			t.Errorf("%s: got %+v", packet, *got)
		}
	}
}

// Whatever paho encodes must come out of our decoder and encoder as paho's own decoder reads it.
func TestPublishPassesUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[a-zé€/ ]{1,40}`)
		sent := &packets.Publish{
			Topic: text.Draw(t, "topic"), QoS: rapid.ByteMax(2).Draw(t, "qos"), Retain: rapid.Bool().Draw(t, "retain"),
			Payload: bytes.Repeat([]byte{7}, rapid.IntRange(1, 20000).Draw(t, "size")),
			Properties: &packets.Properties{
				MessageExpiry: rapid.Ptr(rapid.Uint32(), true).Draw(t, "expiry"), PayloadFormat: rapid.Ptr(rapid.ByteMax(1), true).Draw(t, "format"),
				ContentType: text.Draw(t, "type"), ResponseTopic: text.Draw(t, "response"), CorrelationData: rapid.SliceOfN(rapid.Byte(), 1, 9).Draw(t, "data"),
			},
		}
		for _, name := range rapid.SliceOfN(text, 0, 5).Draw(t, "names") {
			sent.Properties.User = append(sent.Properties.User, packets.User{Key: name, Value: text.Draw(t, "value")})
		}
		if sent.QoS > 0 {
			sent.PacketID = rapid.Uint16Min(1).Draw(t, "id")
		}
		var encoded bytes.Buffer
		if _, err := sent.WriteTo(&encoded); err != nil {
			t.Fatal(err)
		}
		var read wire.Packet
		if _, err := (&wire.Decoder{MaxSize: 1 << 20, Version: wire.V5}).Decode(encoded.Bytes(), &read); err != nil {
			t.Fatal(err)
		}
		delivery := &wire.Publish{Message: read.Message, ID: read.ID}
		if _, fits := (wire.Encoder{Version: wire.V5, MaxSize: uint32(encoded.Len() - 1)}).Publish(nil, delivery); fits {
			t.Fatal("it fits in one byte less than its size")
		}
		out, _ := wire.Encoder{Version: wire.V5, MaxSize: uint32(encoded.Len())}.Publish(nil, delivery)
		got, err := packets.ReadPacket(bytes.NewReader(out))
		if err != nil || !reflect.DeepEqual(got.Content, sent) {
			t.Fatalf("got %v, error %v, want %v", got, err, sent)
		}
	})
}

func TestAnswers(t *testing.T) {
	cause := &wire.Error{Reason: wire.NotAuthorized, Detail: "no"}
	v5, v311 := wire.Encoder{Version: wire.V5, WantsProblems: true}, wire.Encoder{Version: wire.V311}
	results := []wire.Reason{2, wire.NotAuthorized}
	for name, c := range map[string]struct {
		got  []byte
		want string
	}{
		"a reason string": {v5.Ack(nil, wire.TypePuback, 1, cause.Reason, "no"), "40| 0001 87 05 1f0002'no'"},
		"MQTT-3.1.2-29 none for a client that wants none": {wire.Encoder{Version: wire.V5}.Ack(nil, wire.TypePuback, 1, cause.Reason, "no"), "40| 0001 87"},
		"MQTT-3.4.2-2 none where it would not fit":        {wire.Encoder{Version: wire.V5, WantsProblems: true, MaxSize: 10}.Ack(nil, wire.TypePuback, 1, cause.Reason, "no"), "40| 0001 87 00"},
		"MQTT-3.6.1-1 PUBREL":                             {v311.Ack(nil, wire.TypePubrel, 1, wire.PacketIDNotFound, ""), "62| 0001"},
		"MQTT-3.2.2-6 a refusal has no session present":   {v5.Refuse(nil, cause), "20| 00 87 05 1f0002'no'"},
		"a refusal in 3.1.1":                              {v311.Refuse(nil, cause), "20| 00 05"},
		"3.1.1 has no code for a malformed CONNECT":       {v311.Refuse(nil, &wire.Error{Reason: wire.MalformedPacket}), ""},
		"3.1.1 has no DISCONNECT from a server":           {v311.Disconnect(nil, cause), ""},
		"3.15 AUTH":                                       {v5.Auth(nil, wire.ContinueAuth, "m", []byte("d")), "f0| 18 08 150001'm' 160001'd'"},
		"3.1 has no session present":                      {wire.Encoder{Version: wire.V31}.Connack(nil, wire.Connack{SessionPresent: true}), "20| 00 00"},
		"a refusal in 3.1":                                {wire.Encoder{Version: wire.V31}.Refuse(nil, cause), "20| 00 05"},
		"SUBACK in 3.1.1":                                 {v311.Results(nil, wire.TypeSuback, 1, results, "no"), "90| 0001 02 80"},
		"UNSUBACK in 3.1.1":                               {v311.Results(nil, wire.TypeUnsuback, 1, results, ""), "b0| 0001"},
	} {
		if want := framed(t, c.want); !bytes.Equal(c.got, want) {
			t.Errorf("%s: got %x, want %x", name, c.got, want)
		}
	}
}

// FuzzDecode checks that no input panics, that an accepted PUBLISH survives being forwarded, and that a skimmed one is refused.
func FuzzDecode(f *testing.F) {
	for _, c := range violations {
		f.Add(byte(c.version), framed(f, c.packet))
	}
	for _, c := range legal {
		f.Add(byte(c.version), framed(f, c.packet))
	}
	for packet := range authPackets {
		f.Add(byte(2), append(framed(f, connectWithMethod), framed(f, packet)...))
	}
	for _, c := range skimmed {
		f.Add(byte(wire.V311), append(framed(f, c.packet), framed(f, c.packet)...))
	}
	for packet := range bridges {
		f.Add(byte(fresh), append(framed(f, packet), framed(f, bridgeSubscribe)...))
	}
	f.Fuzz(func(t *testing.T, version byte, data []byte) {
		// A small limit lets a short input go on behind an oversized packet.
		decoder := wire.Decoder{MaxSize: []int{4096, 32}[version>>7], Version: []wire.Version{fresh, fresh, fresh, wire.V31, wire.V311, wire.V5}[version%6]}
		for len(data) > 0 {
			var p wire.Packet
			size, err := decoder.Decode(data, &p)
			if err != nil && !err.Reason.Failed() || err == nil && (size < 2 || size > decoder.MaxSize) {
				t.Fatalf("size %d, error %v", size, err)
			}
			if err != nil {
				size = checkSkim(t, &decoder, data)
			}
			if size == 0 || size > len(data) {
				return
			}
			data = data[size:]
			if err != nil || p.Type != wire.TypePublish {
				continue
			}
			if moved := wire.WithResponseTopic(p.Message.Properties, string(wire.Describe(p.Message.Properties).ResponseTopic)); !bytes.Equal(moved, p.Message.Properties) {
				t.Fatalf("the properties %x became %x with their own response topic", p.Message.Properties, moved)
			}
			out, _ := wire.Encoder{Version: decoder.Version}.Publish(nil, &wire.Publish{Message: p.Message, ID: p.ID, Alias: p.Alias})
			var again wire.Packet
			if _, err := (&wire.Decoder{MaxSize: 4096, Version: decoder.Version}).Decode(out, &again); err != nil || !reflect.DeepEqual(p, again) {
				t.Fatalf("%+v came back as %+v, error %v", p, again, err)
			}
			if kept := wire.WithoutUserProperties(p.Message.Properties, func([]byte) bool { return false }); !bytes.Equal(kept, p.Message.Properties) {
				t.Fatalf("the properties %x were copied as %x", p.Message.Properties, kept)
			}
		}
	})
}
