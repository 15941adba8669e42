-- Times are milliseconds since 1970, except createdNanos. properties is a JSON array of pairs.

CREATE INDEX messages_storedAt ON messages (storedAt);

CREATE TABLE failed (
    seq             INTEGER PRIMARY KEY AUTOINCREMENT,
    _id             BLOB NOT NULL UNIQUE,
    tenant          TEXT,
    id              TEXT,
    topic           TEXT NOT NULL,
    reason          TEXT NOT NULL,
    detail          TEXT NOT NULL,
    attempts        INTEGER NOT NULL,
    receivedAt      INTEGER NOT NULL,
    failedAt        INTEGER NOT NULL,
    route           TEXT,
    originalSize    INTEGER,
    contentType     TEXT,
    client          TEXT,
    sourceBroker    TEXT,
    sourceLog       TEXT,
    sourceOffset    INTEGER,
    payloadFormat   INTEGER,
    responseTopic   TEXT,
    correlationData BLOB,
    properties      TEXT,
    payload         BLOB NOT NULL
) STRICT;
CREATE INDEX failed_failedAt ON failed (failedAt);

-- dueAt is when a lease ends, or else when the batch may be claimed.
CREATE TABLE inbox (
    _id        BLOB PRIMARY KEY,
    route      TEXT NOT NULL,
    broker     TEXT NOT NULL,
    external   INTEGER NOT NULL,
    receivedAt INTEGER NOT NULL,
    oldest     INTEGER NOT NULL,
    count      INTEGER NOT NULL,
    attempts   INTEGER NOT NULL,
    origin     BLOB NOT NULL,
    first      INTEGER NOT NULL,
    waitsFor   TEXT NOT NULL,
    content    INTEGER NOT NULL,
    leased     INTEGER NOT NULL DEFAULT 0,
    dueAt      INTEGER NOT NULL DEFAULT 0,
    token      TEXT,
    worker     TEXT,
    cause      TEXT NOT NULL DEFAULT ''
) STRICT, WITHOUT ROWID;
CREATE INDEX inbox_claims ON inbox (leased, waitsFor, oldest);

-- Apart from inbox, because changing a lease would write its whole row again.
CREATE TABLE inboxContent (
    content INTEGER PRIMARY KEY,
    packed  BLOB NOT NULL
) STRICT;

CREATE TABLE workers (
    role      TEXT,
    name      TEXT,
    instance  TEXT NOT NULL,
    host      TEXT NOT NULL,
    startedAt INTEGER NOT NULL,
    problem   TEXT NOT NULL,
    stopped   INTEGER NOT NULL,
    lastSeen  INTEGER NOT NULL,
    PRIMARY KEY (role, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE canaries (
    broker         TEXT,
    route          TEXT,
    sender         TEXT,
    token          TEXT NOT NULL,
    arrived        INTEGER NOT NULL,
    checkedAt      INTEGER NOT NULL,
    roundTripNanos INTEGER NOT NULL,
    problem        TEXT NOT NULL,
    failures       INTEGER NOT NULL,
    lost           INTEGER NOT NULL,
    lastSeen       INTEGER NOT NULL,
    PRIMARY KEY (broker, route, sender)
) STRICT, WITHOUT ROWID;

CREATE TABLE subscriptions (
    broker   TEXT,
    clientId TEXT,
    filters  TEXT NOT NULL,
    PRIMARY KEY (broker, clientId)
) STRICT, WITHOUT ROWID;

-- One row: where the tenants' messages are, as JSON.
CREATE TABLE places (
    revision INTEGER NOT NULL,
    tenants  TEXT NOT NULL
) STRICT;
INSERT INTO places VALUES (0, '{}');

-- One row. stored is the last seq in any table of messages.
CREATE TABLE counters (
    stored        INTEGER NOT NULL,
    pruned        INTEGER NOT NULL,
    pruned_failed INTEGER NOT NULL,
    duplicates    INTEGER NOT NULL
) STRICT;
INSERT INTO counters VALUES (0, 0, 0, 0);

-- One row: what has been purged, as JSON.
CREATE TABLE purges (
    revision TEXT NOT NULL,
    list     TEXT NOT NULL
) STRICT;
INSERT INTO purges VALUES ('', '[]');
