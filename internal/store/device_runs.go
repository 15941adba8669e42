package store

import (
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
)

// NewRevision returns a Revision for a command, a device or a record. It is random, so a restore cannot repeat it.
func NewRevision() string { return rand.Text()[:16] }

// RunList is a device's Runs as one text, which is empty for none. An index on a single value can count the devices
// without reading them, which one on an array cannot.
type RunList string

// RunListOf returns a device's.
func RunListOf(d *Device) RunList {
	runs := d.Runs()
	if len(runs) == 0 {
		return ""
	}
	text, _ := json.Marshal(runs) // strings always can be
	return RunList(text)
}

// RunInList is the text that a RunList contains if it has the run.
func RunInList(run presence.Run) string {
	text, _ := json.Marshal(run) // a string always can be
	return string(text)
}

// AddTo adds a number of devices to the count of each run in the list.
func (l RunList) AddTo(counts map[presence.Run]int, devices int) error {
	var runs []presence.Run
	if err := json.Unmarshal([]byte(l), &runs); err != nil {
		return Permanent(fmt.Errorf("a device with the runs %.100q is not as Holdfast wrote it; delete it: %w", l, err))
	}
	for _, run := range runs {
		counts[run] += devices
	}
	return nil
}
