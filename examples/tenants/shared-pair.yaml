# Several tenants on the one pair of brokers that "holdfast init" configures.
#
#   holdfast up --config examples/tenants/shared-pair.yaml
store:
  keep: 90d
limits:
  # Each tenant's share of each broker, unless its entry says otherwise.
  tenant:
    connections: 1000
    journal: 1GiB
    rate: {messages: 2000, bytes: 2MiB}
tenants:
  # Tenant 1 has no entry: it is stored in messages for 90 days, with the share above.
  2:
    collection: messages_acme    # on SQLite, a table
    keep: 365d
    quota:
      connections: 20000
      journal: 5GiB
      rate: {messages: 20000, bytes: 20MiB}
  3:
    collection: messages_globex
    keep: 0                      # for ever
  4:
    keep: 7d                     # in messages, for the least that the channel's retention allows
    keep_failed: 1d
    quota: {connections: 10}
