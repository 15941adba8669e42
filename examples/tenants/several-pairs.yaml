# One large tenant on two pairs. Give each device the addresses of one pair: a and b, or c and d.
# All four feed one store, so a message that is sent to both pairs is still stored once.
# Brokers do not forward to each other: an application that subscribes must connect to all four.
#
#   holdfast up --config examples/tenants/several-pairs.yaml
brokers:
  a: {tenants: [1]}
  b: {tenants: [1]}
  c:
    tenants: [1]
    admin: 127.0.0.1:9885
    listeners:
      mqtts: {address: 127.0.0.1:8885}
  d:
    tenants: [1]
    admin: 127.0.0.1:9886
    listeners:
      mqtts: {address: 127.0.0.1:8886}
tenants:
  1:
    # A quota counts on each broker. Leave room for the partner's devices, which come when it fails.
    quota: {connections: 50000}
