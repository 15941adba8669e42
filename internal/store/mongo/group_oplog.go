package mongo

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// oplogTime is a bson.Timestamp as one number: seconds, and then a count.
type oplogTime uint64

func oplogTimeOf(t bson.Timestamp) oplogTime { return oplogTime(t.T)<<32 | oplogTime(t.I) }

func (t oplogTime) timestamp() *bson.Timestamp {
	return &bson.Timestamp{T: uint32(t >> 32), I: uint32(t)}
}

func (t oplogTime) position() group.Position {
	return group.Position{Through: time.Unix(int64(t>>32), 0).UTC(), Next: uint64(t)}
}

// tokenTime reads the time from a resume token, which nothing else tells of a stream that has no events.
// Since MongoDB 4.2, a token is hex that begins with 82 and the time.
func tokenTime(token bson.Raw) (oplogTime, error) {
	const prefix, digits = "82", 16
	text, _ := token.Lookup("_data").StringValueOK()
	if len(text) >= len(prefix)+digits && text[:len(prefix)] == prefix {
		if t, err := strconv.ParseUint(text[len(prefix):][:digits], 16, 64); err == nil {
			return oplogTime(t), nil
		}
	}
	return 0, store.Permanent(fmt.Errorf("this server's change streams have tokens of an unknown form (%.80q); use MongoDB itself, in a version that this release knows", text))
}

func isHistoryLost(err error) bool {
	return hasCode(err, codeStreamHistoryLost, codeStreamFatal, codeCappedPositionLost)
}

// serverProcess changes with each start of the server that answers.
func (s *groupSource) serverProcess(ctx context.Context) (_ string, err error) {
	var hello struct {
		Version struct {
			Process bson.ObjectID `bson:"processId"`
		} `bson:"topologyVersion"`
	}
	err = s.db.call(ctx, func(ctx context.Context) error { return s.db.RunCommand(ctx, doc("hello", 1)).Decode(&hello) })
	return hello.Version.Process.Hex(), err
}

// mayBeNewOplog is false only if the oplog has lost its beginning. A replica set that is made from a snapshot has
// messages that its oplog lacks. Until that oplog is full, MongoDB starts a stream at any earlier time, and
// reports no gap.
func (s *groupSource) mayBeNewOplog(ctx context.Context) bool {
	// A refusal comes at once. Waiting longer only has the server search the oplog for a first message.
	const refusalTime, dawn = 2 * time.Second, oplogTime(1 << 32)
	ctx, cancel := context.WithTimeout(ctx, refusalTime)
	defer cancel()
	probe := groupFeed{db: s.db, collections: []string{store.Shared().Collection}, batchSize: 1}
	stream, err := probe.open(ctx, dawn)
	if err == nil {
		defer release(ctx, stream.Close)
		stream.TryNext(ctx)
		err = stream.Err()
	}
	return !isHistoryLost(err)
}
