package mongo

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/group"
)

const (
	// maxKnownMarks bounds what an instance remembers of the buckets.
	maxKnownMarks = 100_000
	// mostSegmentsAhead bounds how many segments of one bucket are asked for at once.
	mostSegmentsAhead = 64
	segmentNumberSize = 4
	slotSize          = 8
)

// groupMarkStore implements group.Marks. A transaction pays dearly for each document, and ten times as much for an
// update as for an insert. So it adds one segment to each bucket that it has marks for:
//
//	holdfast:marks  {_id: scope bucket number, slots: the slots, of 8 bytes each}
//
// An instance inserts a segment only if it knows all the earlier ones, and none of them has one of its slots. If
// another instance has added a segment meanwhile, the number is taken, and the transaction fails. So the unique _id
// keeps each mark unique.
type groupMarkStore struct {
	db      groupDatabase
	name    string
	session groupSession
	known   knownBuckets
}

// knownBuckets has durable segments only, by scope and bucket. A bucket that it lacks counts as empty.
type knownBuckets struct {
	buckets map[string]*knownBucket
	marks   int
}

type knownBucket struct {
	segments uint32
	slots    map[uint64]bool
}

func (k *knownBuckets) of(bucket string) *knownBucket {
	if k.buckets == nil {
		k.buckets = map[string]*knownBucket{}
	}
	if k.buckets[bucket] == nil {
		k.buckets[bucket] = &knownBucket{slots: map[uint64]bool{}}
		k.marks++ // an empty one takes room too
	}
	return k.buckets[bucket]
}

func (k *knownBuckets) has(scope group.Scope, mark group.Mark) bool {
	known := k.buckets[string(scope)+mark.Bucket()]
	return known != nil && known.slots[mark.Slot()]
}

func (k *knownBuckets) add(s segment) {
	known := k.of(s.bucket())
	if s.number() != known.segments {
		return
	}
	known.segments++
	for slot := range slices.Chunk(s.Slots, slotSize) {
		if len(slot) == slotSize {
			known.slots[binary.BigEndian.Uint64(slot)] = true
			k.marks++
		}
	}
}

func (k *knownBuckets) forgetIfLarge() {
	if k.marks > maxKnownMarks {
		*k = knownBuckets{}
	}
}

type segment struct {
	ID    []byte `bson:"_id"`
	Slots []byte `bson:"slots"`
}

func segmentID(bucket string, number uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte(bucket), number)
}

func (s segment) bucket() string { return string(s.ID[:len(s.ID)-segmentNumberSize]) }
func (s segment) number() uint32 { return binary.BigEndian.Uint32(s.ID[len(s.ID)-segmentNumberSize:]) }

// nextSegments returns the documents that add the marks.
func (m *groupMarkStore) nextSegments(scope group.Scope, marks []group.Mark) ([]segment, error) {
	slots := map[string][]byte{}
	for _, mark := range marks {
		if m.known.has(scope, mark) {
			return nil, group.ErrMarked
		}
		slots[mark.Bucket()] = binary.BigEndian.AppendUint64(slots[mark.Bucket()], mark.Slot())
	}
	var segments []segment
	for bucket, slots := range slots {
		bucket = string(scope) + bucket
		segments = append(segments, segment{segmentID(bucket, m.known.of(bucket).segments), slots})
	}
	return segments, nil
}

// FindMarks reads the segments that the instance does not know yet.
func (m *groupMarkStore) FindMarks(ctx context.Context, scope group.Scope, marks []group.Mark) ([]group.Mark, error) {
	m.known.forgetIfLarge()
	growing := map[string]bool{}
	for _, mark := range marks {
		growing[string(scope)+mark.Bucket()] = true
	}
	for ahead := uint32(1); len(growing) > 0; ahead = min(4*ahead, mostSegmentsAhead) {
		if err := m.readSegments(ctx, growing, ahead); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(marks), func(mark group.Mark) bool { return !m.known.has(scope, mark) }), nil
}

// readSegments asks for some more segments of each bucket, and leaves in growing those that had them all.
func (m *groupMarkStore) readSegments(ctx context.Context, growing map[string]bool, ahead uint32) error {
	var ids [][]byte
	asked := map[string]uint32{}
	for bucket := range growing {
		first := m.known.of(bucket).segments
		asked[bucket] = first + ahead
		for number := first; number < asked[bucket]; number++ {
			ids = append(ids, segmentID(bucket, number))
		}
	}
	inOrder := options.Find().SetSort(doc("_id", 1)).SetBatchSize(maxCommandDocuments)
	for ids := range slices.Chunk(ids, maxCommandDocuments) {
		err := m.db.call(ctx, func(ctx context.Context) error {
			return find(ctx, m.db.Collection(groupMarks), doc("_id", doc("$in", ids)), inOrder, func(document bson.Raw) error {
				_, slots, _ := document.Lookup("slots").BinaryOK()
				m.known.add(segment{[]byte(keyOf(document)), slots})
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	maps.DeleteFunc(growing, func(bucket string, _ bool) bool { return m.known.of(bucket).segments < asked[bucket] })
	return nil
}

// PruneMarks deletes a bucket's last segments first, so that its numbers never have a gap.
func (m *groupMarkStore) PruneMarks(ctx context.Context, scope group.Scope, before group.Mark) (int, error) {
	return m.db.deleteSome(ctx, groupMarks, idsBefore(scope, string(segmentID(before.Bucket(), 0))), options.Find().SetSort(doc("_id", -1)))
}

func (m *groupMarkStore) Discard(ctx context.Context, scope group.Scope) (int, error) {
	if deleted, err := m.db.deleteSome(ctx, groupQueue, inQueue(scope), options.Find()); deleted > 0 || err != nil {
		return deleted, err
	}
	return m.db.deleteSome(ctx, groupSetAside, doc("scope", scope), options.Find())
}
