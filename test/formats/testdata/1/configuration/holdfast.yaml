# Holdfast's configuration. "holdfast config check" says whether it is right.
# Paths are relative to this folder, and ${NAME} in a value reads the environment.
version: 1

store:
  # sqlite:FILE, or mongodb://host:27017/holdfast for a replica set.
  url: sqlite:sample.db
  keep: 0                        # how long messages stay, such as 90d; 0 is for ever
  keep_failed: 0                 # the same for messages that broke a rule

# A device that loses one broker sends the same message to the other.
# To serve other machines, listen on 0.0.0.0 and list the names that they dial under hosts.
brokers:
  a:
    admin: 127.0.0.1:9884
    listeners:
      mqtts: {address: 127.0.0.1:8884}   # by default tls: mutual, auth: [x509]
  b:
    admin: 127.0.0.1:9885
    listeners:
      mqtts: {address: 127.0.0.1:8885}   # by default tls: mutual, auth: [x509]

console: {address: 127.0.0.1:8081}

limits:
  max_packet_size: 64KiB
  receive_maximum: 1000          # publishes that one client may have in flight
  max_keep_alive: 0              # 0 accepts the client's
  applications: 0                # persistent APPLICATION clients; 0 is no limit
  device_queue: {messages: 10000, ttl: 168h}
  disk: {budget: 0, keep_free: 128MiB}   # per broker; 0 is whatever the disk holds
  # Where tenants share a broker, bound each client and each tenant; "holdfast reload" applies it.
  # rate: {client: {messages: 100, bytes: 1MiB}}
  # tenant: {connections: 10000, retained: 10000, journal: 2GiB, rate: {messages: 2000}}

# A channel is a log on each broker's disk. Retention never removes what ingest has not read.
channels:
  telemetry:
    type: append
    filter: +/+/telemetry/#
    retention: {age: 168h, bytes: 10GiB, records: 0}   # 0 sets no bound
    ack: disk                    # or stored: acknowledge once the database has the message

routes:                          # what ingest subscribes to, one subscriber each
  telemetry:
    filter: +/+/telemetry/#
    policy: strict               # or lenient: store a message even if it breaks a rule

# A certificate's OU names its role, and its O and CN fill in {tenant} and {name}.
# What a role does not list is forbidden.
roles:
  device:
    type: device
    publish: ["{tenant}/{name}/telemetry/#"]
    subscribe: ["{tenant}/{name}/commands/#"]
  application:
    type: application
    publish: ["{tenant}/#"]
    subscribe: ["{tenant}/#"]
