package sqlite

import (
	"context"
	"database/sql"
	"strings"
)

// checkColumns finds a changed name in the schema's text, which stops the workers and is no fault to SQLite.
func (f *dbFile) checkColumns(ctx context.Context, messageTables []string) error {
	columns, err := columnsOfNewFile(ctx)
	if err != nil {
		return err
	}
	for _, table := range messageTables {
		columns[table] = messageColumns + `, seq`
	}
	for table, names := range columns {
		if err := f.query(ctx, `SELECT `+names+` FROM `+quoted(table)+` LIMIT 0`, nil, into()); unlessAbsent(err) != nil {
			return err
		}
	}
	return nil
}

// columnsOfNewFile makes every table in memory, and lists the columns of each. It leaves out
// the columns that additions bring, since an earlier release's file that is read-only cannot get those.
func columnsOfNewFile(ctx context.Context) (map[string]string, error) {
	statements := []string{schema, groupTables.statement, commandSchema, recordSchema}
	for _, a := range additions {
		if strings.HasPrefix(a.statement, "CREATE TABLE") {
			statements = append(statements, a.statement)
		}
	}
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }()
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	if _, err := db.ExecContext(ctx, "CREATE TABLE messages "+messageSchema+strings.Join(statements, ";\n")); err != nil {
		return nil, err
	}
	// A name in double quotes that matches no column would pass as text.
	rows, err := db.QueryContext(ctx, `SELECT t.name, group_concat('[' || c.name || ']')
		FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' GROUP BY t.name`)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	columns := map[string]string{}
	for rows.Next() {
		var table, names string
		if err := rows.Scan(&table, &names); err != nil {
			return nil, err
		}
		columns[table] = names
	}
	return columns, rows.Err()
}
