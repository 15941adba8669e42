-- The tables of commands and of devices, which a store gets at their first use. The colon keeps their names apart
-- from those of the tenants' tables.
CREATE TABLE "holdfast:commands" (
    _id             TEXT NOT NULL UNIQUE,
    tenant          TEXT NOT NULL,
    device          TEXT NOT NULL,
    id              TEXT NOT NULL,
    state           TEXT NOT NULL,
    cause           TEXT,
    receivedAt      INTEGER AS (receivedNanos / 1000000),
    receivedNanos   INTEGER NOT NULL,
    expiresAt       INTEGER,
    finishedAt      INTEGER,
    revision        TEXT NOT NULL,
    unseen          INTEGER, -- the device's partition, until dispatch has heard of the command
    goneOut         INTEGER NOT NULL,
    unanswered      INTEGER NOT NULL,
    attempt         TEXT,
    ending          TEXT,
    history         TEXT,
    topic           TEXT NOT NULL,
    qos             INTEGER NOT NULL,
    retain          INTEGER NOT NULL,
    key             TEXT,
    once            INTEGER NOT NULL,
    tellsExpiry     INTEGER NOT NULL,
    via             TEXT NOT NULL,
    sender          TEXT,
    sourceBroker    TEXT,
    sourceLog       TEXT,
    sourceOffset    INTEGER,
    originalSize    INTEGER,
    contentType     TEXT,
    payloadFormat   INTEGER,
    responseTopic   TEXT,
    correlationData BLOB,
    properties      TEXT,
    payload         BLOB NOT NULL
) STRICT;
CREATE INDEX "holdfast:commands_order" ON "holdfast:commands" (receivedNanos, _id);
CREATE INDEX "holdfast:commands_device" ON "holdfast:commands" (tenant, device, receivedNanos, _id);
CREATE INDEX "holdfast:commands_id" ON "holdfast:commands" (id);
CREATE INDEX "holdfast:commands_pending" ON "holdfast:commands" (tenant, device, receivedNanos, _id) WHERE state = 'pending';
CREATE INDEX "holdfast:commands_goneOut" ON "holdfast:commands" (tenant, device, receivedNanos, _id) WHERE goneOut = 1;
CREATE INDEX "holdfast:commands_key" ON "holdfast:commands" (tenant, device, key) WHERE state = 'pending' AND key IS NOT NULL;
CREATE INDEX "holdfast:commands_unseen" ON "holdfast:commands" (unseen) WHERE unseen IS NOT NULL;
CREATE INDEX "holdfast:commands_expiresAt" ON "holdfast:commands" (expiresAt) WHERE state = 'pending' AND ending IS NULL;
CREATE INDEX "holdfast:commands_finishedAt" ON "holdfast:commands" (finishedAt) WHERE finishedAt IS NOT NULL;

CREATE TABLE "holdfast:devices" (
    tenant             TEXT NOT NULL,
    name               TEXT NOT NULL,
    role               TEXT NOT NULL,
    online             INTEGER NOT NULL,
    broker             TEXT NOT NULL,
    since              INTEGER,
    clientId           TEXT,
    address            TEXT,
    certificateExpires INTEGER,
    firstSeen          INTEGER,
    lastSeen           INTEGER,
    lastMessage        INTEGER,
    leftAt             INTEGER,
    leftBecause        TEXT,
    revision           TEXT NOT NULL,
    views              TEXT,
    runs               TEXT,
    UNIQUE (tenant, name)
) STRICT;
CREATE INDEX "holdfast:devices_runs" ON "holdfast:devices" (runs) WHERE runs IS NOT NULL;
