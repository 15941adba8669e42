package journal

import (
	"slices"
	"strings"
	"testing"
)

func TestWalkVisitsExactlyItsOffsetsOrReportsTheGap(t *testing.T) {
	j := openEmpty(t)
	block := func(log uint64, offsets ...uint64) {
		var records []Record
		for _, offset := range offsets {
			records = append(records, Record{Publisher: &Publisher{}, Offset: offset})
		}
		j.Batch().PutBlocks(log, records)
	}
	block(1, 7, 8, 9)
	block(2, 2, 3, 4)
	block(2, 5)
	block(2, 6, 7)
	block(2, 9)
	block(3, 10, 11)
	must(t, j.Commit(true))
	held := []uint64{2, 3, 4, 5, 6, 7, 9}

	for from := range uint64(12) {
		for until := from; until < 12; until++ {
			for _, newestFirst := range []bool{false, true} {
				var got, asked []uint64
				for offset := from; offset < until; offset++ {
					asked = append(asked, offset)
				}
				if newestFirst {
					slices.Reverse(asked)
				}
				gap := slices.IndexFunc(asked, func(offset uint64) bool { return !slices.Contains(held, offset) })
				if gap >= 0 {
					asked = asked[:gap]
				}
				walk := Walk{2, from, until, newestFirst}
				err := j.Walk(walk, func(r *Record) bool {
					got = append(got, r.Offset)
					return true
				})
				if !slices.Equal(got, asked) || (gap >= 0) != (err != nil && strings.Contains(err.Error(), "gap")) {
					t.Errorf("%+v: got %v and %v, want %v", walk, got, err, asked)
				}
			}
		}
	}
}
