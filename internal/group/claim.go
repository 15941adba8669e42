package group

import (
	"context"
	"hash/crc32"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Claim ties a key to the mark of the first copy that the group has read. A replay may store another copy of the
// message, from the other broker, and that one then gets the same mark. A claim is a stored format.
type Claim struct {
	Key  store.Key
	Mark Mark
	// Digest tells a copy from another message that has been given the same ID.
	Digest uint32
}

// marked is a message with its mark.
type marked struct {
	*Stored
	mark Mark
	// hasUsedKey means that a message with other content has claimed its key.
	hasUsedKey bool
}

// assignMarks returns once the marks are durably the messages' own.
func assignMarks(ctx context.Context, claims Claims, scope Scope, messages []Stored) ([]marked, error) {
	all := make([]marked, len(messages))
	wanted := make([]Claim, 0, len(messages))
	for i := range messages {
		m := &messages[i]
		all[i] = marked{Stored: m, mark: arrivalOf(m)}
		if hasCopies(m) {
			wanted = append(wanted, Claim{m.Key, all[i].mark, digestOf(m)})
		}
	}
	if len(wanted) == 0 {
		return all, nil
	}
	earlier, err := claims.Claim(ctx, scope, wanted)
	if err != nil || len(earlier) == 0 {
		return all, err
	}
	for i, m := range all {
		first, isClaimed := earlier[m.Key]
		switch {
		case !isClaimed || first.Mark == m.mark || !hasCopies(m.Stored):
		case first.Digest == digestOf(m.Stored):
			all[i].mark = first.Mark
		default:
			all[i].hasUsedKey = true
		}
	}
	return all, nil
}

// hasCopies is false if no other arrival can have the message's key.
func hasCopies(m *Stored) bool { return m.Fault == "" && !m.Key.IsOfPosition() }

// digestOf looks through gzip, which packs the same bytes in many ways.
func digestOf(m *Stored) uint32 {
	content, err := envelope.Unpack(m.Payload)
	if err != nil {
		content = m.Payload
	}
	return crc32.Update(crc32.ChecksumIEEE([]byte(m.Topic)), crc32.IEEETable, content)
}
