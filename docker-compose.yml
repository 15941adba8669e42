# Two of every role, a three-member MongoDB replica set, the console and Prometheus. docs/deploy.md is the manual.
name: holdfast

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # No outside DNS: the name of a stopped container fails at once, and never finds a stranger.
  dns: 127.0.0.1
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-holdfast: &holdfast
  <<: *confined
  image: ${HOLDFAST_IMAGE:-holdfast:local}
  pull_policy: never # the service "setup" builds it

x-probe: &probe
  interval: 5s
  timeout: 10s
  retries: 3
  start_period: 2m

x-after-setup: &after-setup
  setup: {condition: service_completed_successfully}

x-role: &role
  <<: *holdfast
  restart: unless-stopped
  stop_grace_period: 20s
  healthcheck:
    <<: *probe
    test: [CMD, holdfast, health]

x-broker: &broker
  <<: *role
  environment:
    HOLDFAST_METRICS: 0.0.0.0:9100
  depends_on: *after-setup

x-worker: &worker
  <<: *role
  environment:
    HOLDFAST_METRICS: 0.0.0.0:9100
    HOLDFAST_CONFIG: /holdfast/store.yaml
  networks: [database]
  depends_on:
    <<: *after-setup
    mongo-setup: {condition: service_completed_successfully, required: false}

x-mongo: &mongo
  <<: *confined
  image: ${MONGO_IMAGE:-mongo:8.0.38}
  user: "999:999"
  command:
    - mongod
    - --replSet=holdfast
    - --bind_ip_all
    - --keyFile=/keys/replica-set.key
    - --tlsMode=requireTLS
    - --tlsCertificateKeyFile=/keys/member.pem
    - --tlsCAFile=/keys/database-ca.pem
    - --tlsAllowConnectionsWithoutCertificates # clients log in with a password
    - --wiredTigerCacheSizeGB=${MONGO_CACHE_GB:-1} # by default each of the three takes half the memory
    - --setParameter=shutdownTimeoutMillisForSignaledShutdown=2000
    - --nounixsocket
    - --quiet
  environment:
    # Keeps MongoDB's allocator off restartable sequences, which break it on Linux 6.19 (SERVER-121912).
    GLIBC_TUNABLES: glibc.pthread.rseq=1
    TMPDIR: /scratch
  ulimits:
    # Each collection and index is an open file, and MongoDB aborts when it runs out. Docker 29 allows 1,024.
    nofile: ${MONGO_OPEN_FILES:-64000}
  cpu_shares: 4096 # on a busy host, every worker waits for the database
  tmpfs: [/scratch, /data/configdb]
  networks: [database]
  ports: ["127.0.0.1::27017"]
  restart: unless-stopped
  stop_grace_period: 1m
  healthcheck:
    <<: *probe
    test: [CMD, /probe/provision, probe]
  depends_on: *after-setup

services:
  # Makes the certificates and secrets that are missing, and gives each volume under /keys its share.
  setup:
    <<: *holdfast
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        GO_IMAGE: ${GO_IMAGE:-golang:1.26.6-alpine}
    entrypoint: [provision, keys]
    environment:
      HOLDFAST_HOSTS: ${HOLDFAST_HOSTS:-}
      HOLDFAST_RSA: ${HOLDFAST_RSA:-}
      HOLDFAST_VALID_FROM: ${HOLDFAST_VALID_FROM:-}
      PROCESSOR_DATABASES: ${PROCESSOR_DATABASES:-}
      WANTS_OWN_STORE: ${HOLDFAST_STORE:+yes} # only deploy/own-mongodb.yml passes the URL on
    user: "0:0" # to hand files to other users
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    network_mode: none
    volumes:
      - ./deploy:/deploy:ro,z
      - authority:/authority
      - mongo-probe:/probe
      - broker-a-keys:/keys/broker-a
      - broker-b-keys:/keys/broker-b
      - ingest-keys:/keys/ingest
      - dedupe-keys:/keys/dedupe
      - heartbeat-keys:/keys/heartbeat
      - console-keys:/keys/console
      - mongo-1-keys:/keys/mongo-1
      - mongo-2-keys:/keys/mongo-2
      - mongo-3-keys:/keys/mongo-3
      - mongo-setup-keys:/keys/mongo-setup
      - operator-keys:/keys/operator
      - reader-keys:/keys/reader
      - processor-keys:/keys/processor

  broker-a:
    <<: *broker
    command: [broker, --name, a]
    networks: [broker-a, peers]
    ports: ["${HOLDFAST_PORT_A:-8883}:8883"]
    volumes: ["broker-a-keys:/holdfast:ro,nocopy", "broker-a-journal:/holdfast/journal"]
  broker-b:
    <<: *broker
    command: [broker, --name, b]
    networks: [broker-b, peers]
    ports: ["${HOLDFAST_PORT_B:-8884}:8883"]
    volumes: ["broker-b-keys:/holdfast:ro,nocopy", "broker-b-journal:/holdfast/journal"]

  ingest-1: &ingest
    <<: *worker
    command: [ingest, --name, "1"]
    networks: [broker-a, broker-b, database]
    volumes: ["ingest-keys:/holdfast:ro,nocopy"]
  ingest-2:
    <<: *ingest
    command: [ingest, --name, "2"]

  dedupe-1: &dedupe
    <<: *worker
    command: [dedupe, --name, "1"]
    volumes: ["dedupe-keys:/holdfast:ro,nocopy"]
  dedupe-2:
    <<: *dedupe
    command: [dedupe, --name, "2"]

  heartbeat-1: &heartbeat
    <<: *worker
    command: [heartbeat, --name, "1"]
    networks: [broker-a, broker-b, database] # it sends canaries through the brokers
    volumes: ["heartbeat-keys:/holdfast:ro,nocopy"]
  heartbeat-2:
    <<: *heartbeat
    command: [heartbeat, --name, "2"]

  # For a link that logs in: docker compose exec console holdfast console link
  console:
    <<: *worker
    command: [console, --no-link] # the output goes to a log
    environment:
      HOLDFAST_METRICS: 0.0.0.0:9100
      HOLDFAST_CONFIG: /holdfast/store.yaml
      CONSOLE_PORT: ${CONSOLE_PORT:-8080}
    networks: [broker-a, broker-b, database]
    ports: ["127.0.0.1:${CONSOLE_PORT:-8080}:8080"]
    volumes: ["console-keys:/holdfast:ro,nocopy"]

  mongo-1:
    <<: *mongo
    volumes: ["mongo-1-keys:/keys:ro", "mongo-1-data:/data/db", "mongo-probe:/probe:ro"]
  mongo-2:
    <<: *mongo
    volumes: ["mongo-2-keys:/keys:ro", "mongo-2-data:/data/db", "mongo-probe:/probe:ro"]
  mongo-3:
    <<: *mongo
    volumes: ["mongo-3-keys:/keys:ro", "mongo-3-data:/data/db", "mongo-probe:/probe:ro"]

  # Starts the replica set if there is none, and sets its users.
  mongo-setup:
    <<: *holdfast
    entrypoint: [provision, replica-set]
    networks: [database]
    volumes: ["mongo-setup-keys:/keys:ro"]
    depends_on: [mongo-1, mongo-2, mongo-3]

  prometheus:
    <<: *confined
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    user: "65534:65534"
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    networks: [broker-a, broker-b, database]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro,z
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro,z
      - prometheus-data:/prometheus
    restart: unless-stopped
    healthcheck:
      <<: *probe
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", "1"]

  # docker compose run --rm holdfast status
  holdfast: &command
    <<: *holdfast
    profiles: [commands]
    environment:
      HOLDFAST_CONFIG: /holdfast/store.yaml
    networks: [broker-a, broker-b, database]
    tmpfs: ["/tmp:uid=65532"] # for the outbox of "pub"
    volumes: ["operator-keys:/holdfast:ro,nocopy"]

  # deploy/backup.yml completes it. It is declared here so that the other overlays can change it too.
  backup: *command

  # docker compose run --rm certs issue sensor-1 --tenant 1
  certs:
    <<: *holdfast
    profiles: [commands]
    entrypoint: [holdfast, certs]
    networks: [broker-a, broker-b] # for revocations
    volumes: ["operator-keys:/holdfast:nocopy", "authority:/authority"]

  # docker compose run --rm bench
  bench:
    <<: *holdfast
    profiles: [commands]
    entrypoint: [holdfast, bench]
    environment:
      HOLDFAST_DIR: /authority # it signs its publishers' certificates
      HOLDFAST_CONFIG: /holdfast/store.yaml
    networks: [broker-a, broker-b, database]
    volumes: ["operator-keys:/holdfast:ro,nocopy", "authority:/authority:ro"]

# A broker does not reach the database.
networks:
  broker-a:
  broker-b:
  peers: # the brokers exchange revocations and credentials
    internal: true
  database:

volumes:
  authority: # the CAs' keys and every secret; no container that runs on mounts it
  broker-a-journal:
  broker-b-journal:
  mongo-1-data:
  mongo-2-data:
  mongo-3-data:
  prometheus-data:
  operator-keys: # also the certificates that "certs" issues
  # Setup writes these again at every start.
  broker-a-keys:
  broker-b-keys:
  ingest-keys:
  dedupe-keys:
  heartbeat-keys:
  console-keys:
  mongo-1-keys:
  mongo-2-keys:
  mongo-3-keys:
  mongo-setup-keys:
  reader-keys:
  processor-keys:
  mongo-probe:
