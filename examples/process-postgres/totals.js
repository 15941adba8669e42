// Adds each meter's readings, such as {"wattHours": 12}, to its total in PostgreSQL, exactly once.
// docs/process.md explains it. PGHOST, PGUSER and PostgreSQL's other variables name the database.
//
//   npm ci && psql -f schema.sql
//   holdfast process totals -- node totals.js
import { createInterface } from 'node:readline';
import pg from 'pg';

// One statement is one transaction, so the keys and the totals commit together. Only a reading whose key
// is new counts. An instance that inserts the same key at the same time waits for the other, and then skips it.
const addReadings = `
  WITH batch AS (
    SELECT DISTINCT * FROM json_to_recordset($1) AS reading (key text, tenant text, device text, "wattHours" bigint)
  ), fresh AS (
    INSERT INTO handled (key) SELECT key FROM batch ORDER BY key ON CONFLICT DO NOTHING RETURNING key
  )
  INSERT INTO totals
  SELECT tenant, device, count(*), sum("wattHours") FROM batch JOIN fresh USING (key)
  GROUP BY tenant, device ORDER BY tenant, device
  ON CONFLICT (tenant, device) DO UPDATE
  SET readings = totals.readings + excluded.readings, watt_hours = totals.watt_hours + excluded.watt_hours`;

// The limits are well below --timeout, so a database that hangs leads to "later" and not to a failure.
const database = new pg.Pool({ max: 1, connectionTimeoutMillis: 3000, query_timeout: 5000 });
database.on('error', (error) => console.error('lost the idle connection:', error.message));

async function answer(messages, token) {
  const readings = messages
    .filter(({ body }) => body?.wattHours != null)
    .map(({ _id, tenant, client, body }) => ({ key: _id, tenant, device: client, wattHours: body.wattHours }));
  try {
    await database.query(addReadings, [JSON.stringify(readings)]);
    return `done ${token}`;
  } catch (error) {
    // The classes 22 and 23 are PostgreSQL's errors about the data. No other is a message's fault.
    const verdict = /^2[23]/.test(error.code) ? 'failed' : 'later';
    return `${verdict} ${token} ${error.message || error.code}`;
  }
}

let batch = [];
for await (const line of createInterface({ input: process.stdin })) {
  const { end, ...message } = JSON.parse(line);
  if (end) {
    console.log(await answer(batch, end));
    batch = [];
  } else {
    batch.push(message);
  }
}
await database.end();
