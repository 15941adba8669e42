# An overlay for docker-compose.yml that uses an existing or hosted MongoDB, and starts none.

x-left-out: &left-out
  profiles: [bundled-mongodb]

x-outside-names: &outside-names
  dns: !reset []

services:
  setup:
    environment:
      HOLDFAST_STORE: ${HOLDFAST_STORE:?set it to your MongoDB's URL}

  mongo-1: *left-out
  mongo-2: *left-out
  mongo-3: *left-out
  mongo-setup: *left-out

  holdfast: *outside-names
  ingest-1: *outside-names
  ingest-2: *outside-names
  dedupe-1: *outside-names
  dedupe-2: *outside-names
  heartbeat-1: *outside-names
  heartbeat-2: *outside-names
  console: *outside-names
