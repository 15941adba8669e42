package bench

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"strconv"

	"github.com/eclipse/paho.golang/packets"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// These CBOR heads have a length of four bytes.
const (
	manyItems = 0x9a // an array, which is the most work to read
	oneText   = 0x7a // a text, which is small enough to be stored as a body
)

// sendGzip has one device send 100 messages a second, each 4 KB that unpack to 4 MB. The heads take turns.
func sendGzip(heads ...byte) func(*trial) {
	return func(t *trial) {
		var payloads [][]byte
		for _, head := range heads {
			payloads = append(payloads, packedPayload(t, head))
		}
		conn := t.connect(t.client(noisyTenant, "packer", "device"))
		t.offerSteadily(conn, 100, func(number int, packetID uint16) io.WriterTo {
			publish := publishPacket(packetID, noisyTenant+"/packer/telemetry", payloads[number%len(payloads)])
			publish.Properties.User = []packets.User{{Key: envelope.PropertyID, Value: strconv.Itoa(number)}}
			return publish
		})
		// A payload that dedupe rejects at its first byte would be no load.
		var stored int64
		testenv.Eventually(t, "a packed message to be stored", func() bool {
			var err error
			stored, err = t.site.Database.Collection("messages").CountDocuments(t.Context(), bson.M{"tenant": noisyTenant})
			must(t.B, err)
			return stored > 0
		})
		target.Note(t.label("of those, stored meanwhile"), "%.0f", float64(stored))
		var stats struct{ Size float64 }
		must(t.B, t.site.Database.RunCommand(t.Context(), bson.D{{Key: "collStats", Value: "messages"}}).Decode(&stats))
		target.Note(t.label("the store's documents"), "%.1f MB", stats.Size/megabyte)
	}
}

// packedPayload is the gzip of {"c": 1790000000, "d": …}.
func packedPayload(t *trial, head byte) []byte {
	const length = 4_000_000
	plain := binary.BigEndian.AppendUint32([]byte("\xa2\x61c\x1a"), 1_790_000_000)
	plain = binary.BigEndian.AppendUint32(append(plain, 0x61, 'd', head), length)
	plain = append(plain, bytes.Repeat([]byte{1}, length)...)
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(plain)
	must(t.B, err)
	must(t.B, writer.Close())
	return packed.Bytes()
}
