package group

import (
	"context"
	"encoding/binary"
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
	sound := make([]*marked, 0, len(messages))
	for i := range messages {
		all[i] = marked{Stored: &messages[i], mark: arrivalOf(&messages[i])}
		if messages[i].Fault == "" {
			sound = append(sound, &all[i])
		}
	}
	others, err := claimKeys(ctx, claims, scope, sound)
	if err != nil {
		return nil, err
	}
	// A message that finds its key used can have copies too.
	for _, m := range others {
		m.hasUsedKey = true
	}
	_, err = claimKeys(ctx, claims, scope, others)
	return all, err
}

// claimKeys gives each copy of a claimed message that one's mark. It returns the messages whose keys other content has.
func claimKeys(ctx context.Context, claims Claims, scope Scope, messages []*marked) (others []*marked, _ error) {
	if len(messages) == 0 {
		return nil, nil
	}
	wanted := make([]Claim, len(messages))
	for i, m := range messages {
		wanted[i] = Claim{m.Key, m.mark, digestOf(m.Stored)}
		if m.hasUsedKey {
			// No key begins with the byte 255.
			wanted[i].Key = store.Key(binary.BigEndian.AppendUint32([]byte("\xff"+m.Key), wanted[i].Digest))
		}
	}
	earlier, err := claims.Claim(ctx, scope, wanted)
	for i, m := range messages {
		first, isClaimed := earlier[wanted[i].Key]
		switch {
		case !isClaimed || first.Mark == m.mark:
		case m.Key.IsOfPosition():
			// Such a message has no copies, but a repair may change its device, and so its bucket. In another slot it is a
			// second message at that position, which a replay has given the first one's key.
			if first.Mark.Slot() == m.mark.Slot() {
				m.mark = first.Mark
			}
		case first.Digest == wanted[i].Digest:
			m.mark = first.Mark
		default:
			others = append(others, m)
		}
	}
	return others, err
}

// digestOf looks through gzip, which packs the same bytes in many ways.
func digestOf(m *Stored) uint32 {
	content, err := envelope.Unpack(m.Payload)
	if err != nil {
		content = m.Payload
	}
	return crc32.Update(crc32.ChecksumIEEE([]byte(m.Topic)), crc32.IEEETable, content)
}
