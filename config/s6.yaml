# yaml-language-server: $schema=schema.json
#
# A program under s6 that reads its environment only at start. s6 restarts it, and the container lives on.
#
# Run the sidecar as another s6 service of the same container, and let the program's `run` script read the folder:
#
#   exec s6-envdir /run/configurator/env agent
#
# A command takes 2 MB of memory beside the sidecar's own.
service: agent
process:
  name: '^agent$'
  parent: '^s6-supervise$'
timeout: 10s
parameters:
  log_level:
    type: enum
    values: [debug, info, warn, error]
    default: info
    description: The program's LOG_LEVEL
    effective: tr '\0' '\n' < /proc/{{ process.pid }}/environ | sed -n 's/^LOG_LEVEL=//p'
files:
  - {path: /run/configurator/env/LOG_LEVEL, template: '{{ parameters.log_level }}'}
  - {path: /run/configurator/env/CONFIG_REVISION, template: '{{ revision }}'}
reload: [s6-svc, -r, /run/service/agent]
# s6-svc succeeds at once, even for a program that cannot start. So ask for one that has this revision and stays up.
verify:
  steps:
    - tr '\0' '\n' < /proc/{{ process.pid }}/environ | grep -qx CONFIG_REVISION={{ revision }}
    - {run: [s6-svstat, -o, 'up,updownfor', /run/service/agent], match: '^true [1-9]'}
