package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"
	"strings"

	"modernc.org/sqlite"

	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	deviceTable = `"holdfast:devices"`
	// deviceState is all the columns that change, but runs.
	deviceState   = `revision, role, online, broker, since, clientId, address, certificateExpires, firstSeen, lastSeen, lastMessage, leftAt, leftBecause, views`
	deviceColumns = `tenant, name, ` + deviceState
	quietSince    = `coalesce(lastMessage, firstSeen)`
)

func init() {
	// SQLite's own lower knows only ASCII.
	sqlite.MustRegisterDeterministicScalarFunction("unicode_lower", 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		text, _ := args[0].(string)
		return strings.ToLower(text), nil
	})
}

// devices implements store.DeviceStore.
type devices struct{ file *dbFile }

func scanDevice(rows *sql.Rows) (d store.Device, err error) {
	err = rows.Scan(&d.Tenant, &d.Name, &d.Revision, &d.Role, &d.Online, &d.Broker, millis{&d.Since}, orZero(&d.ClientID), orZero(&d.Address),
		millis{&d.CertificateExpires}, millis{&d.FirstSeen}, millis{&d.LastSeen}, millis{&d.LastMessage}, millis{&d.LeftAt}, orZero(&d.LeftBecause), fromJSON(&d.Views))
	return d, err
}

// SwapDevices implements store.DeviceStore.
func (s devices) SwapDevices(ctx context.Context, list []store.Device) ([]bool, error) {
	// The first WHERE keeps a device that was removed from coming back.
	const swap = `INSERT INTO ` + deviceTable + ` (` + deviceColumns + `, runs)
		SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17
		WHERE ?18 = '' OR EXISTS (SELECT 1 FROM ` + deviceTable + ` WHERE tenant = ?1 AND name = ?2)
		ON CONFLICT (tenant, name) DO UPDATE SET (` + deviceState + `, runs) = (?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)
		WHERE revision = ?18`
	revision := store.NewRevision()
	return changeEach(ctx, s.file, swap, len(list), func(i int) arguments {
		d := &list[i]
		return arguments{
			d.Tenant, d.Name, revision, d.Role, d.Online, d.Broker, knownTime(d.Since), known(d.ClientID), known(d.Address),
			knownTime(d.CertificateExpires), knownTime(d.FirstSeen), knownTime(d.LastSeen), knownTime(d.LastMessage), knownTime(d.LeftAt),
			known(d.LeftBecause), knownJSON(d.Views), known(string(store.RunListOf(d))), d.Revision,
		}
	})
}

// Devices implements store.DeviceStore.
func (s devices) Devices(ctx context.Context, query store.DeviceQuery, visit func(store.Device) error) error {
	left := math.MaxInt
	if query.Limit > 0 {
		left = query.Limit
	}
	const devicesAtOnce = store.MaxDevicesPerCall + 1
	for ; left > 0; left -= devicesAtOnce {
		var page []store.Device
		statement, args := deviceSelection(query).statement(deviceColumns, fmt.Sprintf(`ORDER BY tenant, name LIMIT %d`, min(left, devicesAtOnce)))
		err := unlessAbsent(s.file.query(ctx, statement, args, func(rows *sql.Rows) error {
			d, err := scanDevice(rows)
			page = append(page, d)
			return err
		}))
		for i := 0; i < len(page) && err == nil; i++ {
			query.After, err = page[i].DeviceID, visit(page[i])
		}
		if err != nil || len(page) < devicesAtOnce {
			return err
		}
	}
	return nil
}

// CountDevices implements store.DeviceStore.
func (s devices) CountDevices(ctx context.Context, query store.DeviceQuery) (count int64, err error) {
	statement, args := deviceSelection(query).statement(`count(*)`, "")
	err = s.file.query(ctx, statement, args, into(&count))
	return count, unlessAbsent(err)
}

func deviceSelection(q store.DeviceQuery) selection {
	s := selection{names: []string{"holdfast:devices"}, where: "1"}
	if len(q.IDs) > 0 {
		list, args := deviceList(q.IDs)
		s = s.and(`(tenant, name) IN `+list, args...)
	}
	if q.Tenant != "" {
		s = s.and(`tenant = ?`, q.Tenant)
	}
	if q.Search != "" {
		s = s.and(`instr(unicode_lower(name), ?)`, strings.ToLower(q.Search))
	}
	if q.Role != "" {
		s = s.and(`role = ?`, q.Role)
	}
	if q.Online || q.Offline {
		s = s.and(`online = ?`, q.Online)
	}
	if q.Broker != "" {
		s = s.and(`broker = ?`, q.Broker)
	}
	if q.Run != "" {
		s = s.and(`instr(runs, ?)`, store.RunInList(q.Run))
	}
	if !q.SilentSince.IsZero() {
		s = s.and(quietSince+` < ?`, q.SilentSince.UnixMilli())
	}
	if q.Overdue != nil {
		var args arguments
		for role, since := range q.Overdue {
			args = append(args, role, since.UnixMilli())
		}
		s = s.and(`(0`+strings.Repeat(` OR role = ? AND `+quietSince+` < ?`, len(q.Overdue))+`)`, args...)
	}
	if q.After != (store.DeviceID{}) {
		s = s.and(`(tenant, name) > (?, ?)`, q.After.Tenant, q.After.Name)
	}
	return s
}

// OnlineRuns implements store.DeviceStore.
func (s devices) OnlineRuns(ctx context.Context) (map[presence.Run]int, error) {
	counts := map[presence.Run]int{}
	err := s.file.query(ctx, `SELECT runs, count(*) FROM `+deviceTable+` WHERE runs IS NOT NULL GROUP BY runs`, nil, func(rows *sql.Rows) error {
		var runs store.RunList
		var count int
		if err := rows.Scan(&runs, &count); err != nil {
			return err
		}
		return runs.AddTo(counts, count)
	})
	return counts, unlessAbsent(err)
}

// RemoveDevices implements store.DeviceStore.
func (s devices) RemoveDevices(ctx context.Context, ids []store.DeviceID) (int, error) {
	if len(ids) == 0 {
		return 0, nil
	}
	list, args := deviceList(ids)
	return changeExisting(ctx, s.file, durable, `DELETE FROM `+deviceTable+` WHERE (tenant, name) IN `+list, args)
}
