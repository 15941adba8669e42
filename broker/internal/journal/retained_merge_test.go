package journal

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// The file has what the link adds to format 1: a value with its stamp, and a deletion. It never changes.
func TestFormat1WithTheLink(t *testing.T) {
	value := &Record{Message: wire.Message{Topic: "a", Retain: true, Payload: []byte("x")}, Publisher: &Publisher{"7", "d", "c"}, Arrived: 5}
	value.SetStamp(Stamp{Time: 6, IsMerged: true})
	deletion := &Record{Message: wire.Message{Topic: "b", Retain: true}, Publisher: value.Publisher, Arrived: 7}
	deletion.SetStamp(Stamp{Time: 8})
	j := openEmpty(t)
	j.Batch().PutRetained(value)
	j.Batch().PutDeletion(deletion)
	must(t, j.Commit(true))
	var written strings.Builder
	must(t, j.scan([]byte{0}, []byte{0xFF}, func(key, value []byte) (bool, error) {
		_, err := fmt.Fprintf(&written, "%x %x\n", key, value)
		return true, err
	}))
	released, err := os.ReadFile("testdata/format1_link.txt")
	must(t, err)
	if !reflect.DeepEqual(strings.Fields(written.String()), strings.Fields(string(released))) {
		t.Errorf("the journal is now written as:\n%s", &written)
	}
	if read, err := j.RetainedAt("a"); err != nil || read.Stamp() != (Stamp{Time: 6, IsMerged: true}) {
		t.Errorf("read the value %+v, error %v", read, err)
	}
	if read, err := j.DeletionAt("b"); err != nil || read.Stamp() != (Stamp{Time: 8}) {
		t.Errorf("read the deletion %+v, error %v", read, err)
	}
}
