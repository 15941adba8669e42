package history

import (
	"os"
	"slices"
	"testing"
)

// The sample is format 1 as it was released. It never changes.
func TestFormat1IsRead(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	if retired, err := Record(dir, []string{"1/all/#"}); err != nil || !slices.Equal(retired, []string{"1/pump/commands/#"}) {
		t.Errorf("got %q, %v", retired, err)
	}
}
