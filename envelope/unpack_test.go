package envelope_test

import (
	"bytes"
	"sync"
	"testing"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

func TestDamagedGzipGivesNoBody(t *testing.T) {
	wrongSum := pack(unhex(goodHex))
	wrongSum[len(wrongSum)-5]++
	for _, payload := range [][]byte{wrongSum, append(pack(unhex(goodHex)), "junk"...)} {
		if m, reason := read(t, named, payload); reason != envelope.BadEncoding || m.Body != nil || m.HasCreated || m.ID.IsZero() {
			t.Errorf("%x: got %+v, %q", payload, m, reason)
		}
		if body, err := envelope.Unpack(payload); reasonOf(t, err) != envelope.BadEncoding || body != nil {
			t.Errorf("%x: Unpack gave %x, %v", payload, body, err)
		}
	}
}

func TestUnpackedBodiesShareNoMemory(t *testing.T) {
	var group sync.WaitGroup
	bodies := make([][]byte, 64)
	content := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 100) }
	for i := range bodies {
		group.Go(func() { bodies[i], _ = envelope.Unpack(pack(content(i))) })
	}
	group.Wait()
	for i, body := range bodies {
		if !bytes.Equal(body, content(i)) {
			t.Fatalf("body %d is %x", i, body)
		}
	}
}
