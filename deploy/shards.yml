# An overlay for docker-compose.yml that shards the store. mongo-1 to mongo-3 become the first shard, with
# what they hold. It adds a second shard, three config servers and two routers. docs/scaling.md is the manual.

x-like-mongo-1: &like-mongo-1
  extends: {file: docker-compose.yml, service: mongo-1}

x-first-shard: &first-shard
  command:
    - mongod
    - --shardsvr
    - --replSet=holdfast
    - &port --port=27017 # each role has another by default
    - &bind --bind_ip_all
    - &key --keyFile=/keys/replica-set.key
    - &tls --tlsMode=requireTLS
    - &certificate --tlsCertificateKeyFile=/keys/member.pem
    - &ca --tlsCAFile=/keys/database-ca.pem
    - &passwords --tlsAllowConnectionsWithoutCertificates
    - &cache --wiredTigerCacheSizeGB=${MONGO_CACHE_GB:-1}
    - &stop --setParameter=shutdownTimeoutMillisForSignaledShutdown=2000
    - &noops --setParameter=periodicNoopIntervalSecs=1 # or an idle shard holds change streams up for 10 s
    - --nounixsocket
    - --quiet

x-second-shard: &second-shard
  <<: *like-mongo-1
  command: [mongod, --shardsvr, --replSet=holdfast-2, *port, *bind, *key, *tls, *certificate, *ca, *passwords, *cache, *stop, *noops, --nounixsocket, --quiet]

x-config: &config
  <<: *like-mongo-1
  command: [mongod, --configsvr, --replSet=holdfast-config, --dbpath=/data/db, --wiredTigerCacheSizeGB=0.25,
    *port, *bind, *key, *tls, *certificate, *ca, *passwords, *stop, *noops, --nounixsocket, --quiet]

x-router: &router
  <<: *like-mongo-1
  command: [mongos, "--configdb=holdfast-config/config-1:27017,config-2:27017,config-3:27017",
    --setParameter=mongosShutdownTimeoutMillisForSignaledShutdown=2000,
    *port, *bind, *key, *tls, *certificate, *ca, *passwords, --nounixsocket, --quiet]

services:
  setup:
    environment:
      WANTS_SHARDS: "yes"
    volumes:
      - mongo-4-keys:/keys/mongo-4
      - mongo-5-keys:/keys/mongo-5
      - mongo-6-keys:/keys/mongo-6
      - config-1-keys:/keys/config-1
      - config-2-keys:/keys/config-2
      - config-3-keys:/keys/config-3
      - router-1-keys:/keys/router-1
      - router-2-keys:/keys/router-2

  mongo-1: *first-shard
  mongo-2: *first-shard
  mongo-3: *first-shard

  # Each of these volumes takes the place of mongo-1's at the same path.
  mongo-4:
    <<: *second-shard
    volumes: ["mongo-4-keys:/keys:ro", "mongo-4-data:/data/db"]
  mongo-5:
    <<: *second-shard
    volumes: ["mongo-5-keys:/keys:ro", "mongo-5-data:/data/db"]
  mongo-6:
    <<: *second-shard
    volumes: ["mongo-6-keys:/keys:ro", "mongo-6-data:/data/db"]

  config-1:
    <<: *config
    volumes: ["config-1-keys:/keys:ro", "config-1-data:/data/db"]
  config-2:
    <<: *config
    volumes: ["config-2-keys:/keys:ro", "config-2-data:/data/db"]
  config-3:
    <<: *config
    volumes: ["config-3-keys:/keys:ro", "config-3-data:/data/db"]

  router-1:
    <<: *router
    volumes: ["router-1-keys:/keys:ro", {type: tmpfs, target: /data/db}]
  router-2:
    <<: *router
    volumes: ["router-2-keys:/keys:ro", {type: tmpfs, target: /data/db}]

  mongo-setup:
    entrypoint: [provision, shards]
    depends_on: [mongo-4, mongo-5, mongo-6, config-1, config-2, config-3, router-1, router-2]

volumes:
  mongo-4-data:
  mongo-5-data:
  mongo-6-data:
  config-1-data:
  config-2-data:
  config-3-data:
  mongo-4-keys:
  mongo-5-keys:
  mongo-6-keys:
  config-1-keys:
  config-2-keys:
  config-3-keys:
  router-1-keys:
  router-2-keys:
