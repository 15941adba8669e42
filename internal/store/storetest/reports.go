package storetest

import (
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Report saves groups' reports.
func (d *Database) Report(reports ...store.GroupReport) {
	d.t.Helper()
	for _, report := range reports {
		Must(d.t, d.SaveGroupReport(d.t.Context(), report))
	}
}

// Groups lists the reports.
func (d *Database) Groups() []store.GroupStatus {
	d.t.Helper()
	groups, err := d.GroupReports(d.t.Context())
	Must(d.t, err)
	return groups
}

// Backdate makes a group's report seem to have been written at a time.
func (d *Database) Backdate(group store.GroupID, at time.Time) {
	d.t.Helper()
	d.TamperWithReport(group, fmt.Sprintf("reportedAt = %d", at.UnixMilli()), bson.M{"reportedAt": at})
}

// SpoilReport gives a field of a group's report the wrong type.
func (d *Database) SpoilReport(group store.GroupID) {
	d.t.Helper()
	d.TamperWithReport(group, `report = json_set(report, '$.tenants', 7)`, bson.M{"tenants": 7})
}

// TamperWithReport sets SQLite's columns, or MongoDB's fields.
func (d *Database) TamperWithReport(group store.GroupID, columns string, fields bson.M) {
	d.t.Helper()
	d.Tamper(fmt.Sprintf(`UPDATE "holdfast:processors" SET %s WHERE _id = '%s'`, columns, strings.ReplaceAll(group.String(), "'", "''")), bson.D{
		{Key: "findAndModify", Value: store.ProcessorsCollection},
		{Key: "query", Value: bson.M{"_id": group.String()}},
		{Key: "update", Value: bson.M{"$set": fields}},
	})
}
