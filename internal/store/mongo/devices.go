package mongo

import (
	"context"
	"regexp"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// devices implements store.DeviceStore.
type devices struct{ calls *commandCalls }

// deviceDocument has the fields of a document in devices.
type deviceDocument struct {
	ID                 string         `bson:"_id"`
	Tenant             string         `bson:"tenant"`
	Name               string         `bson:"name"`
	Role               string         `bson:"role"`
	Online             bool           `bson:"online"`
	Broker             string         `bson:"broker"`
	Since              time.Time      `bson:"since,omitempty"`
	ClientID           string         `bson:"clientId,omitempty"`
	Address            string         `bson:"address,omitempty"`
	CertificateExpires time.Time      `bson:"certificateExpires,omitempty"`
	FirstSeen          time.Time      `bson:"firstSeen,omitempty"`
	LastSeen           time.Time      `bson:"lastSeen,omitempty"`
	LastMessage        time.Time      `bson:"lastMessage,omitempty"`
	LeftAt             time.Time      `bson:"leftAt,omitempty"`
	LeftBecause        string         `bson:"leftBecause,omitempty"`
	Revision           string         `bson:"revision"`
	Previous           string         `bson:"previousRevision,omitempty"`
	Runs               store.RunList  `bson:"runs,omitempty"`
	Views              []viewDocument `bson:"views"`
}

type viewDocument struct {
	Run      presence.Run   `bson:"run"`
	Sighting sightingFields `bson:",inline"`
}

// sightingFields is presence.Sighting, without what the device's document says already.
type sightingFields struct {
	Tenant             string `bson:"-"`
	Name               string `bson:"-"`
	Role               string `bson:"role"`
	At                 int64  `bson:"at"`
	Online             bool   `bson:"online"`
	ConnectedAt        int64  `bson:"connectedAt"`
	ClientID           string `bson:"clientId,omitempty"`
	Address            string `bson:"address,omitempty"`
	CertificateExpires int64  `bson:"certificateExpires,omitempty"`
	LeftAt             int64  `bson:"leftAt,omitempty"`
	LeftBecause        string `bson:"leftBecause,omitempty"`
	LastMessage        int64  `bson:"lastMessage,omitempty"`
}

func nextDocumentOf(d *store.Device) *deviceDocument {
	document := &deviceDocument{
		ID: d.String(), Tenant: d.Tenant, Name: d.Name, Role: d.Role, Online: d.Online, Broker: d.Broker, Since: d.Since,
		ClientID: d.ClientID, Address: d.Address, CertificateExpires: d.CertificateExpires,
		FirstSeen: d.FirstSeen, LastSeen: d.LastSeen, LastMessage: d.LastMessage, LeftAt: d.LeftAt, LeftBecause: d.LeftBecause,
		Revision: store.NewRevision(), Previous: d.Revision, Runs: store.RunListOf(d),
	}
	for _, view := range d.Views {
		document.Views = append(document.Views, viewDocument{view.Run, sightingFields(view.Sighting)})
	}
	return document
}

func (d *deviceDocument) device() store.Device {
	device := store.Device{
		DeviceID: store.DeviceID{Tenant: d.Tenant, Name: d.Name}, Revision: d.Revision, Role: d.Role, Online: d.Online, Broker: d.Broker, Since: d.Since,
		ClientID: d.ClientID, Address: d.Address, CertificateExpires: d.CertificateExpires,
		FirstSeen: d.FirstSeen, LastSeen: d.LastSeen, LastMessage: d.LastMessage, LeftAt: d.LeftAt, LeftBecause: d.LeftBecause,
	}
	for _, view := range d.Views {
		view.Sighting.Tenant, view.Sighting.Name = d.Tenant, d.Name
		device.Views = append(device.Views, store.DeviceView{Run: view.Run, Sighting: presence.Sighting(view.Sighting)})
	}
	return device
}

// SwapDevices implements store.DeviceStore. It replaces whole documents, so a change stream has each without a look-up.
func (s devices) SwapDevices(ctx context.Context, list []store.Device) (swapped []bool, err error) {
	if len(list) == 0 {
		return nil, nil
	}
	var ids, next []string
	var writes []mongo.WriteModel
	for i := range list {
		document := nextDocumentOf(&list[i])
		ids, next = append(ids, document.ID), append(next, document.Revision)
		writes = append(writes, replacement(document.ID, list[i].Revision, document))
	}
	err = s.calls.add(ctx, 0, func(ctx context.Context, db *database) error {
		count, err := swapAll(ctx, db.at(devicesPlace), writes)
		if err == nil {
			swapped, err = whichSwapped(ctx, db.at(devicesPlace), ids, next, count)
		}
		return err
	})
	return swapped, err
}

// Devices implements store.DeviceStore.
func (s devices) Devices(ctx context.Context, query store.DeviceQuery, visit func(store.Device) error) error {
	return s.calls.scan(ctx, func(ctx context.Context, db *database) error {
		o := options.Find().SetSort(ascending("tenant", "name")).SetLimit(int64(query.Limit))
		if len(query.IDs) == 0 {
			return find(ctx, db.at(devicesPlace), deviceFilter(query), o, visiting((*deviceDocument).device, visit))
		}
		o.SetHint(ascending("_id")).SetBatchSize(wholeBatch)
		return db.eachSoon(ctx, db.at(devicesPlace), deviceFilter(query), o, visiting((*deviceDocument).device, visit))
	})
}

// CountDevices implements store.DeviceStore.
func (s devices) CountDevices(ctx context.Context, query store.DeviceQuery) (count int64, err error) {
	err = s.calls.call(ctx, func(ctx context.Context, db *database) (err error) {
		count, err = db.at(devicesPlace).CountDocuments(ctx, deviceFilter(query))
		return err
	})
	return count, err
}

func deviceFilter(q store.DeviceQuery) bson.D {
	filter := ownDocuments()
	if len(q.IDs) > 0 {
		filter = withIDs(namesOf(q.IDs))
	}
	filter = withKnown(filter, "tenant", q.Tenant)
	filter = withKnown(filter, "role", q.Role)
	filter = withKnown(filter, "broker", q.Broker)
	if q.Search != "" {
		filter = append(filter, field("name", bson.Regex{Pattern: literalPattern(q.Search), Options: "i"}))
	}
	if q.Online || q.Offline {
		filter = append(filter, field("online", q.Online))
	}
	if q.Run != "" {
		filter = append(filter, field("runs", append(anyText(), field("$regex", literalPattern(store.RunInList(q.Run))))))
	}
	all := []bson.D{filter}
	if !q.SilentSince.IsZero() {
		all = append(all, quietBefore(q.SilentSince))
	}
	if q.Overdue != nil {
		roles := []bson.D{doc("_id", false)} // $or refuses an empty list
		for role, since := range q.Overdue {
			roles = append(roles, append(doc("role", role), quietBefore(since)...))
		}
		all = append(all, doc("$or", roles))
	}
	if q.After != (store.DeviceID{}) {
		sameTenant := bson.D{field("tenant", q.After.Tenant), field("name", doc("$gt", q.After.Name))}
		all = append(all, doc("$or", []bson.D{sameTenant, doc("tenant", doc("$gt", q.After.Tenant))}))
	}
	return doc("$and", all)
}

// literalPattern matches a text as it is. MongoDB refuses a pattern with a NUL, or one that is not UTF-8.
func literalPattern(text string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD")), "\x00", `\x00`)
}

func quietBefore(at time.Time) bson.D {
	neverSpoke := bson.D{field("lastMessage", doc("$exists", false)), field("firstSeen", doc("$lt", at))}
	return doc("$or", []bson.D{doc("lastMessage", doc("$lt", at)), neverSpoke})
}

// OnlineRuns implements store.DeviceStore.
func (s devices) OnlineRuns(ctx context.Context) (map[presence.Run]int, error) {
	tallies, err := s.calls.countBy(ctx, devicesPlace, "runs", anyText())
	counts := map[presence.Run]int{}
	for i := 0; i < len(tallies) && err == nil; i++ {
		err = store.RunList(tallies[i].Text).AddTo(counts, tallies[i].Count)
	}
	return counts, err
}

// RemoveDevices implements store.DeviceStore.
func (s devices) RemoveDevices(ctx context.Context, ids []store.DeviceID) (int, error) {
	return s.calls.remove(ctx, devicesPlace, namesOf(ids))
}
