package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// processors implements store.ProcessorRegistry.
type processors struct{ file *dbFile }

// DatabaseName implements store.ProcessorRegistry.
func (processors) DatabaseName() string { return "" }

// SaveGroupReport implements store.ProcessorRegistry. It need not wait for the disk: a deletion that
// goes by the report comes later in the log, and does.
func (p processors) SaveGroupReport(ctx context.Context, report store.GroupReport) error {
	if err := report.Check(); err != nil {
		return store.Permanent(err)
	}
	text, err := json.Marshal(report.Clipped())
	if err != nil {
		return store.Permanent(err)
	}
	return p.file.write(ctx, undoable, func(tx *sql.Tx) error {
		_, err := tx.Exec(`INSERT INTO "holdfast:processors" VALUES (?, `+now+`, ?)
			ON CONFLICT DO UPDATE SET reportedAt = excluded.reportedAt, report = excluded.report`, report.String(), string(text))
		return err
	})
}

// GroupReports implements store.ProcessorRegistry.
func (p processors) GroupReports(ctx context.Context) (groups []store.GroupStatus, err error) {
	const statement = `SELECT substr(_id, 1, 256), rowid, reportedAt, iif(octet_length(report) <= ?, report, NULL), ` + now + `
		FROM "holdfast:processors" ORDER BY _id LIMIT ?`
	err = p.file.query(ctx, statement, arguments{store.MaxReportBytes, store.MaxGroups + 1}, func(rows *sql.Rows) error {
		stored := store.StoredReport{Err: store.ErrReportTooLarge}
		var reportedAt time.Time
		var text sql.NullString
		if err := rows.Scan(&stored.Key, &stored.Number, millis{&reportedAt}, &text, millis{&stored.Now}); err != nil {
			return err
		}
		if text.Valid {
			stored.Err = json.Unmarshal([]byte(text.String), &stored.Report)
		}
		stored.Report.ReportedAt = reportedAt
		groups = append(groups, stored.Status())
		return nil
	})
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return store.OrderGroups(groups), nil
}

// RemoveGroup implements store.ProcessorRegistry.
func (p processors) RemoveGroup(ctx context.Context, group store.GroupID) (removed bool, err error) {
	statement, args := `DELETE FROM "holdfast:processors" WHERE _id = ?`, arguments{group.String()}
	if number, unnamed := group.UnnamedNumber(); unnamed {
		statement, args = `DELETE FROM "holdfast:processors" WHERE rowid = ?`, arguments{number}
	}
	err = p.file.write(ctx, durable, func(tx *sql.Tx) error {
		count, err := affected(tx.Exec(statement, args...))
		removed = count > 0
		return err
	})
	return removed, err
}

// AddGroupRequest implements store.ProcessorRegistry.
func (p processors) AddGroupRequest(ctx context.Context, group store.GroupID, request store.GroupRequest) (store.GroupRequest, error) {
	if err := group.Check(); err != nil {
		return request, store.Permanent(err)
	}
	const (
		nextTime = `SELECT max(` + now + `, coalesce(max(at) + 1, 0)) FROM "holdfast:requests" WHERE groupId = ?`
		trim     = `DELETE FROM "holdfast:requests" WHERE groupId = ?1
			AND at NOT IN (SELECT at FROM "holdfast:requests" WHERE groupId = ?1 ORDER BY at DESC LIMIT ?2)`
	)
	request.Since = request.Since.Truncate(time.Millisecond).UTC()
	err := p.file.write(ctx, durable, func(tx *sql.Tx) error {
		if err := tx.QueryRow(nextTime, group.String()).Scan(millis{&request.At}); err != nil {
			return err
		}
		text, err := json.Marshal(request)
		if err != nil {
			return store.Permanent(err)
		}
		if _, err := tx.Exec(`INSERT INTO "holdfast:requests" VALUES (?, ?, ?)`, group.String(), request.At.UnixMilli(), string(text)); err != nil {
			return err
		}
		_, err = tx.Exec(trim, group.String(), store.MaxGroupRequests)
		return err
	})
	return request, err
}

// GroupRequests implements store.ProcessorRegistry.
func (p processors) GroupRequests(ctx context.Context, group store.GroupID) (requests []store.GroupRequest, err error) {
	const statement = `SELECT request FROM "holdfast:requests" WHERE groupId = ? ORDER BY at`
	err = p.file.query(ctx, statement, arguments{group.String()}, func(rows *sql.Rows) error {
		var text []byte
		if err := rows.Scan(&text); err != nil {
			return err
		}
		requests = append(requests, store.GroupRequest{})
		return json.Unmarshal(text, &requests[len(requests)-1])
	})
	return requests, unlessAbsent(err)
}
