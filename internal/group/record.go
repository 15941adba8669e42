package group

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// stateVersion is the format of a group's state: its record, chunks, marks and entries.
const stateVersion = 1

// record is what a group's instances agree on. Each changes it as a whole, if no other has meanwhile.
// Its times are by the database's clock.
type record struct {
	Version   int             `json:"version"`
	Selection store.Selection `json:"selection"`
	Since     time.Time       `json:"since,omitzero"`

	Queue    Scope    `json:"queue"`
	Position Position `json:"position"`
	Marks    Scope    `json:"marks"`
	// MarksBegan is when the scope of the marks was new.
	MarksBegan time.Time `json:"marksBegan"`
	// Floor is the time of receiving before which a message may have lost its mark. It never goes back.
	Floor time.Time `json:"floor,omitzero"`
	// Discarded are earlier scopes, whose contents are yet to be deleted.
	Discarded []Scope `json:"discarded,omitempty"`

	// Members are in the order of joining. Reader is the ID of one, and Term rises with each change of reader or queue.
	Members []member `json:"members,omitempty"`
	Reader  string   `json:"reader,omitempty"`
	Term    int64    `json:"term"`

	// RequestsThrough is the time of the last request that has been carried out, or of the group's creation.
	RequestsThrough time.Time `json:"requestsThrough"`
}

// member is an instance's lease.
type member struct {
	ID         string       `json:"id"`
	Name       string       `json:"name"`
	StartedAt  time.Time    `json:"startedAt"`
	Until      time.Time    `json:"until"`
	Partitions PartitionSet `json:"partitions,string"`
	Session    string       `json:"session,omitempty"`
	Problem    string       `json:"problem,omitempty"`
}

func newRecord(selection store.Selection, since, now time.Time) record {
	return record{Version: stateVersion, Selection: selection, Since: since, Queue: newScope(), Marks: newScope(), MarksBegan: now, RequestsThrough: now}
}

func newScope() Scope {
	random := make([]byte, 6)
	_, _ = rand.Read(random) // it never fails
	return Scope(hex.EncodeToString(random))
}

func parseRecord(text string) (r record, err error) {
	err = json.Unmarshal([]byte(text), &r)
	switch {
	case r.Version > stateVersion:
		return r, store.Permanent(fmt.Errorf("the group's state has version %d, from a newer release of Holdfast, and this one knows version %d; upgrade this program", r.Version, stateVersion))
	case err != nil || r.Queue == "" || r.Marks == "":
		return r, store.Permanent(fmt.Errorf("the group's record is not as Holdfast wrote it; restore the database with the group's state: %.200q", text))
	}
	return r, nil
}

func (r *record) saved() SavedRecord {
	text, _ := json.Marshal(r) // its times are the database's, which JSON can spell
	return SavedRecord{Revision: rand.Text(), Text: string(text)}
}

// expire removes the members whose leases have run out, and returns them.
func (r *record) expire(now time.Time) (expired []member) {
	for _, m := range slices.Clone(r.Members) {
		if m.Until.Before(now) {
			expired = append(expired, m)
			r.remove(m.ID)
		}
	}
	return expired
}

func (r *record) remove(id string) {
	r.Members = slices.DeleteFunc(r.Members, func(m member) bool { return m.ID == id })
	if r.Reader == id {
		r.Reader = ""
	}
}

// join returns the index of the member, which it adds if there is work for one more, or else -1.
func (r *record) join(self member, now time.Time) int {
	i := slices.IndexFunc(r.Members, func(m member) bool { return m.ID == self.ID })
	if i < 0 && len(r.Members) < partitionCount {
		i = len(r.Members)
		r.Members = append(r.Members, self)
	}
	if i >= 0 && r.Reader == "" {
		r.Reader = self.ID
		r.beginTerm(now)
	}
	return i
}

// beginTerm goes by the clock, so that a record that is put back to an older copy repeats no term.
func (r *record) beginTerm(now time.Time) { r.Term = max(r.Term+1, now.UnixMilli()) }

// fairShare returns the partitions that a member should have: as many of its own as it may keep, and then
// free ones. Each member gives up its own excess, so no one has to take a partition from another.
func (r *record) fairShare(index int) PartitionSet {
	size := partitionCount / len(r.Members)
	if index < partitionCount%len(r.Members) {
		size++
	}
	free := ^PartitionSet(0)
	for _, m := range r.Members {
		free &^= m.Partitions
	}
	kept := r.Members[index].Partitions.first(size)
	return kept | free.first(size-kept.count())
}

// reset makes the group read the store again.
func (r *record) reset(request store.GroupRequest, now time.Time) {
	r.Discarded = append(r.Discarded, r.Queue)
	r.Queue, r.Position = newScope(), Position{}
	r.beginTerm(now)
	if !request.KeepStart {
		r.Since = request.Since
	}
	if request.Forget {
		r.Discarded = append(r.Discarded, r.Marks)
		r.Marks, r.MarksBegan, r.Floor = newScope(), now, time.Time{}
	}
}

// raiseFloor follows the time through which the group has handled the store's messages. A young group has
// no floor, so it takes a history of any age.
func (r *record) raiseFloor(handledThrough, now time.Time, keepMarks time.Duration) {
	floor := earlier(handledThrough, now).Add(-keepMarks)
	if floor.After(r.MarksBegan) {
		r.Floor = later(r.Floor, floor)
	}
}
