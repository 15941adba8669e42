# The configuration of docker-compose.yml. The service "setup" checks it and hands it to each
# container; docs/deploy.md says how to apply a change. Setup also supplies store.url.
version: 1

store:
  keep: 0                        # how long messages stay, such as 90d; 0 is for ever
  keep_failed: 0

# The names that devices dial go in HOLDFAST_HOSTS, and the published ports in HOLDFAST_PORT_A and _B.
brokers:
  a:
    url: mqtts://broker-a:8883
    admin: 0.0.0.0:9883
    listeners:
      mqtts: {address: 0.0.0.0:8883}
  b:
    url: mqtts://broker-b:8883
    admin: 0.0.0.0:9883
    listeners:
      mqtts: {address: 0.0.0.0:8883}

# Compose publishes it on the host's loopback. Behind an HTTPS proxy, url is the proxy's.
console:
  address: 0.0.0.0:8080
  url: http://127.0.0.1:${CONSOLE_PORT:-8080}

channels:
  telemetry:
    type: append
    filter: +/+/telemetry/#
    retention: {age: 168h, bytes: 10GiB}
    ack: disk                    # or stored: acknowledge once the database has the message

routes:
  telemetry:
    filter: +/+/telemetry/#
    policy: strict               # or lenient: store a message even if it breaks a rule
    read:                        # for devices that send no i and c; the first rule that matches applies
      # - {match: +/+/telemetry/stock/tele/+/SENSOR, id: content, created: /Time, zone: Europe/Tallinn, decode: true}
      - match: +/+/telemetry/stock/#
        id: none                 # each publish is a message; or a pointer such as /msgId, or content
        created: received        # or a pointer such as /ts
        decode: true             # store the payload as body too, for queries

# A publish under this filter is a command. It waits in the store, and reaches its device through either broker.
# This also turns on the record that "holdfast devices" shows.
commands: {filter: +/+/commands/#, ttl: 168h}
link: true                       # live subscribers hear both brokers, and retained values agree

roles:
  device:
    type: device
    publish: ["{tenant}/{name}/telemetry/#"]
    subscribe: ["{tenant}/{name}/commands/#"]
    # expect: 1h                 # a device with no message for this long counts as silent
  # For firmware that you cannot change. Its own topics are put under these prefixes.
  stock:
    type: device
    mount: {publish: "{tenant}/{name}/telemetry/stock/", subscribe: "{tenant}/{name}/commands/"}
    publish: ["{tenant}/{name}/telemetry/#"]
    subscribe: ["{tenant}/{name}/commands/#"]
    on_refusal: record           # or disconnect, after which an MQTT 3 device sends the same again
  application:
    type: application
    publish: ["{tenant}/#"]
    subscribe: ["{tenant}/#"]
