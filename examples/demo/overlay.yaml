# What the demo adds to the configuration of "holdfast init", which has the append channel telemetry.
commands: {filter: +/+/commands/#}
channels:
  state: {type: latest, filter: +/+/state/#}
  jobs: {type: queue, filter: +/+/jobs/#, max_attempts: 3, dead_letter: dead}
  dead: {type: append, filter: +/+/dead/#}
roles:
  device:
    publish: ["{tenant}/{name}/telemetry/#", "{tenant}/{name}/state/#"]
    subscribe: ["{tenant}/all/notices/#", "{tenant}/{name}/commands/#"]
