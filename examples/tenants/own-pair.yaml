# Tenant 2 has the pair c and d to itself, and a database of its own. Tenants 1 and 3 share a and b.
# One set of workers serves all four brokers. A database needs MongoDB:
#
#   holdfast up --store mongodb://localhost:27017/holdfast --config examples/tenants/own-pair.yaml
brokers:
  # A broker without a list lets every tenant in, so the shared pair needs one too.
  a: {tenants: [1, 3]}
  b: {tenants: [1, 3]}
  c:
    tenants: [2]
    admin: 127.0.0.1:9885
    listeners:
      mqtts: {address: 127.0.0.1:8885}
  d:
    tenants: [2]
    admin: 127.0.0.1:9886
    listeners:
      mqtts: {address: 127.0.0.1:8886}
tenants:
  2:
    database: acme               # the collection is messages, unless collection names another
