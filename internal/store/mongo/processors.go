package mongo

import (
	"context"
	"hash/crc32"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

var reportsPlace = store.Place{Collection: store.ProcessorsCollection}

// processors implements store.ProcessorRegistry.
type processors struct{ conn *connection }

// DatabaseName implements store.ProcessorRegistry.
func (p processors) DatabaseName() string { return p.conn.address.database }

// SaveGroupReport implements store.ProcessorRegistry.
func (p processors) SaveGroupReport(ctx context.Context, report store.GroupReport) error {
	return p.conn.write(ctx, 0, func(ctx context.Context, db *database) error { return saveReport(ctx, db.at(reportsPlace), report) })
}

func saveReport(ctx context.Context, reports *mongo.Collection, report store.GroupReport) error {
	if err := report.Check(); err != nil {
		return store.Permanent(err)
	}
	stamped := doc("$mergeObjects", bson.A{doc("_id", "$_id"), doc("$literal", report.Clipped()), doc("reportedAt", "$$NOW")})
	_, err := reports.UpdateByID(ctx, report.String(), mongo.Pipeline{doc("$replaceWith", stamped)}, options.UpdateOne().SetUpsert(true))
	return err
}

// reportRow is a report as eachReport gives it.
type reportRow struct {
	ID     bson.RawValue `bson:"id"`
	Report bson.Raw      `bson:"report"`
	Now    time.Time     `bson:"now"`
}

// number identifies a report, whatever its _id is.
func (r reportRow) number() int64 {
	return int64(crc32.ChecksumIEEE(append([]byte{byte(r.ID.Type)}, r.ID.Value...)))
}

func (r reportRow) status() store.GroupStatus {
	key, _ := r.ID.StringValueOK()
	stored := store.StoredReport{Key: key, Number: r.number(), Now: r.Now, Err: store.ErrReportTooLarge}
	if r.Report != nil {
		stored.Err = bson.Unmarshal(r.Report, &stored.Report)
	}
	return stored.Status()
}

// boundedID is a report's _id, or the size of one that is too large for a group's.
func boundedID() bson.D {
	const largest = 512
	size := doc("$bsonSize", doc("id", "$_id"))
	return doc("$cond", bson.A{doc("$lte", bson.A{size, largest}), "$_id", size})
}

// eachReport has the server hold back what is too large. The notes go first, since the rest is of use without them.
func eachReport(ctx context.Context, db *database, visit func(reportRow)) error {
	ifSmall := func(value string) bson.D {
		return doc("$cond", bson.A{doc("$lte", bson.A{doc("$bsonSize", "$$ROOT"), store.MaxReportBytes}), value, "$$REMOVE"})
	}
	cursor, err := db.at(reportsPlace).Aggregate(ctx, mongo.Pipeline{
		doc("$sort", doc("_id", 1)),
		doc("$limit", store.MaxGroups+1),
		doc("$set", doc("latest", ifSmall("$latest"))),
		doc("$replaceWith", bson.D{{Key: "id", Value: boundedID()}, {Key: "report", Value: ifSmall("$$ROOT")}, {Key: "now", Value: "$$NOW"}}),
	})
	if err != nil {
		return err
	}
	defer release(ctx, cursor.Close)
	for cursor.Next(ctx) {
		var row reportRow
		if err := cursor.Decode(&row); err != nil {
			return err
		}
		visit(row)
	}
	return cursor.Err()
}

// GroupReports implements store.ProcessorRegistry.
func (p processors) GroupReports(ctx context.Context) (groups []store.GroupStatus, err error) {
	err = p.conn.read(ctx, func(ctx context.Context, db *database) error {
		err := eachReport(ctx, db, func(row reportRow) { groups = append(groups, row.status()) })
		if isDenied(err) {
			return store.ErrReportsHidden
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return store.OrderGroups(groups), nil
}

// RemoveGroup implements store.ProcessorRegistry.
func (p processors) RemoveGroup(ctx context.Context, group store.GroupID) (removed bool, err error) {
	err = p.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
		filter, err := reportFilter(ctx, db, group)
		if err != nil || filter == nil {
			return err
		}
		result, err := db.at(reportsPlace).DeleteMany(ctx, filter)
		removed = err == nil && result.DeletedCount > 0
		return err
	})
	return removed, err
}

// reportFilter is nil if the ID is that of an unnamed report which is not there.
func reportFilter(ctx context.Context, db *database, group store.GroupID) (filter bson.D, err error) {
	number, unnamed := group.UnnamedNumber()
	if !unnamed {
		return doc("_id", group.String()), nil
	}
	err = eachReport(ctx, db, func(row reportRow) {
		if row.number() == number {
			filter = doc("$expr", doc("$eq", bson.A{boundedID(), doc("$literal", row.ID)}))
		}
	})
	return filter, err
}

// AddGroupRequest implements store.ProcessorRegistry. It is one update, so requests need no revision.
func (p processors) AddGroupRequest(ctx context.Context, group store.GroupID, request store.GroupRequest) (store.GroupRequest, error) {
	if err := group.Check(); err != nil {
		return request, store.Permanent(err)
	}
	at := doc("$max", bson.A{"$$NOW", doc("$add", bson.A{doc("$max", "$requests.at"), 1})})
	stamped := doc("$mergeObjects", bson.A{doc("$literal", request), doc("at", at)})
	all := doc("$concatArrays", bson.A{doc("$ifNull", bson.A{"$requests", bson.A{}}), bson.A{stamped}})
	update := mongo.Pipeline{doc("$set", doc("requests", doc("$slice", bson.A{all, -store.MaxGroupRequests})))}
	var list store.GroupRequestList
	err := p.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
		after := options.FindOneAndUpdate().SetUpsert(true).SetReturnDocument(options.After)
		return db.meta.FindOneAndUpdate(ctx, doc("_id", group.RequestsID()), update, after).Decode(&list)
	})
	if err != nil {
		return request, err
	}
	return list.Requests[len(list.Requests)-1], nil
}

// GroupRequests implements store.ProcessorRegistry.
func (p processors) GroupRequests(ctx context.Context, group store.GroupID) ([]store.GroupRequest, error) {
	var list store.GroupRequestList
	err := p.conn.read(ctx, func(ctx context.Context, db *database) error {
		return orNone(db.meta.FindOne(ctx, doc("_id", group.RequestsID())).Decode(&list))
	})
	return list.Requests, err
}
