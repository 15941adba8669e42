package ledger

import (
	"fmt"
	"slices"
	"strings"
)

// maxSkips is how many of its latest skips an entry can take back.
const maxSkips = 100

const takenBack = "; a seek back has since recovered those from offset "

// Skip is a move of a consumer past unread records. It lets a seek back take their drops out of the ledger.
type Skip struct {
	// Consumer tells apart those that share an entry, such as two groups of one name.
	Consumer uint64 `cbor:"1,keyasint"`
	// From is an offset. None of the records lies before it.
	From  uint64 `cbor:"2,keyasint"`
	Drops uint64 `cbor:"3,keyasint"`
	At    Time   `cbor:"4,keyasint"`
}

// Rewind says that a consumer has moved back, and reads the records from Offset on after all.
type Rewind struct {
	// Key is that of the entry for the consumer's skips.
	Key      Key
	Consumer uint64
	Offset   uint64
}

func (e *Entry) skipsWith(other *Entry) []Skip {
	if len(other.Skips) == 0 {
		return e.Skips
	}
	all := slices.Concat(e.Skips, other.Skips)
	return all[max(len(all)-maxSkips, 0):]
}

// TakeBack lowers the entry by the drops that a rewind undoes. Where a skip had gaps, its records are taken to
// be the earliest possible, so that a loss is never counted too low.
func (e *Entry) TakeBack(rewind Rewind) {
	skips, pauses, before := slices.Clone(e.Skips), slices.Clone(e.Pauses), e.Drops
	for i := range skips {
		skip := &skips[i]
		if skip.Consumer != rewind.Consumer {
			continue
		}
		undone := skip.Drops - min(skip.Drops, max(rewind.Offset, skip.From)-skip.From)
		skip.Drops -= undone
		e.Drops -= undone
		for j := range pauses {
			if pauses[j].Until > skip.At {
				pauses[j].Drops -= min(undone, pauses[j].Drops)
			}
		}
	}
	e.Skips = slices.DeleteFunc(skips, func(s Skip) bool { return s.Drops == 0 })
	e.Pauses = pauses
	if e.Drops < before {
		moved, _, _ := strings.Cut(e.Detail, takenBack)
		e.Detail = fmt.Sprint(moved, takenBack, rewind.Offset)
	}
}
