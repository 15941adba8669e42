-- The columns of messages, and of each tenant's own table. seq counts across all of them.
(
    seq             INTEGER PRIMARY KEY, -- rises with each commit, and is never used again
    _id             BLOB NOT NULL UNIQUE,
    tenant          TEXT,
    id              TEXT,
    topic           TEXT NOT NULL,
    createdAt       INTEGER AS (createdNanos / 1000000 - (createdNanos % 1000000 < 0)),
    createdNanos    INTEGER,
    receivedAt      INTEGER NOT NULL,
    storedAt        INTEGER NOT NULL,
    version         TEXT,
    encoding        TEXT,
    contentType     TEXT,
    client          TEXT,
    sourceBroker    TEXT,
    sourceLog       TEXT,
    sourceOffset    INTEGER,
    payloadFormat   INTEGER,
    responseTopic   TEXT,
    correlationData BLOB,
    properties      TEXT,
    bodyOmitted     TEXT,
    body            TEXT,
    payload         BLOB NOT NULL
) STRICT;
