package container

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/processor"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAListedMessageIsWhatAProcessorGets(t *testing.T) {
	at := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	full := store.Message{
		Key: "\x02\xff", Tenant: "1", ID: "7", Topic: "1/pump/telemetry", Payload: []byte{0, '\n', 0xff}, Client: "pump",
		CreatedNanos: at.UnixNano() + 1, HasCreated: true, ReceivedAt: at.Add(time.Second), StoredAt: at.Add(time.Minute),
		Version: "1.2.3", Encoding: "cbor", ContentType: "a/b", ResponseTopic: "back", CorrelationData: []byte{0xfe}, PayloadFormat: 1,
		Properties: []store.Property{{Name: "k", Value: "v"}}, Source: store.Source{Broker: "a", Log: "00ff", Offset: 1 << 60},
	}
	for field, value := range reflect.ValueOf(group.Public(&full)).Fields() {
		if value.IsZero() {
			t.Errorf("give this test's message a %s, and listedMessage too", field.Name)
		}
	}
	for _, stored := range []store.Message{full, {Key: "\x01", Topic: "bare", Payload: []byte("x"), ReceivedAt: at, StoredAt: at}} {
		line, err := json.Marshal(listing.Message(stored))
		check(t, err)
		got, err := parseMessages(string(line) + "\n")
		check(t, err)
		if want := []processor.Message{processor.Message(group.Public(&stored))}; !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestEachListenerOfTheOverlaysIsExposed(t *testing.T) {
	l, err := newLayout([]string{"brokers: {b: null, x: {external: true, url: mqtt://x}}\n\t", "brokers: {a: {listeners: {ws: {address: 127.0.0.1:8083}}}}"})
	check(t, err)
	if want := (listeners{"a": {"mqtts": "8883/tcp", "ws": "8083/tcp"}}); !reflect.DeepEqual(l.listeners, want) {
		t.Errorf("got %v, want %v", l.listeners, want)
	}
}

func TestTheModuleCacheGivesTheSameContextAsACheckout(t *testing.T) {
	list, err := os.ReadFile("../../" + ignoreList)
	check(t, err)
	tree := fstest.MapFS{ignoreList: {Data: list}}
	for _, name := range []string{dockerfile, "go.mod", "cmd/holdfast/main.go", "cmd/holdfast/main_test.go", "holdfast-data/pki/ca.key"} {
		tree[name] = &fstest.MapFile{Data: []byte(name)}
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, tree))
	checkout, err := archiveSource(dir)
	check(t, err)

	var names []string
	entries := tar.NewReader(bytes.NewReader(checkout))
	for entry, err := entries.Next(); err == nil; entry, err = entries.Next() {
		names = append(names, entry.Name)
	}
	slices.Sort(names)
	if want := []string{ignoreList, "cmd/holdfast/main.go", dockerfile, "go.mod"}; !slices.Equal(names, want) {
		t.Errorf("the context has %q, want %q", names, want)
	}

	setModes(t, dir, 0o555)
	t.Cleanup(func() { setModes(t, dir, 0o755) })
	check(t, os.Chtimes(filepath.Join(dir, "go.mod"), time.Time{}, time.Unix(1, 0)))
	cached, err := archiveSource(dir)
	check(t, err)
	if !bytes.Equal(cached, checkout) {
		t.Error("modes or times change the context, and so the image's tag")
	}
}

func setModes(t *testing.T, dir string, mode fs.FileMode) {
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chmod(path, mode)
	}))
}
