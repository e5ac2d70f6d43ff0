# yaml-language-server: $schema=schema.json
#
# nginx: the log level, a rate limit and a maintenance page.
#
# Mount one emptyDir at /run/configurator in both containers, and give nginx.conf two lines:
#
#   http {
#     include /run/configurator/http.conf;
#     server {
#       include /run/configurator/server.conf;
#
# `check` needs nginx and its config, so run the sidecar from nginx's own image, as examples/nginx does. It takes
# 7 MB of memory beside the sidecar's own, and more for a large config.
#
# What nginx itself requires:
# - `log_level=debug` needs a build with --with-debug. In the official image, start `nginx-debug` in place of `nginx`.
# - A server or location with an `error_log` or a `limit_req` of its own does not inherit the one from here.
# - `return` answers before the rate limit is checked, so a location that uses it is not limited.
service: nginx
process:
  name: '^nginx(-debug)?$'
  cmdline: 'master process'
timeout: 10s
parameters:
  log_level:
    type: enum
    values: [debug, info, notice, warn, error]
    default: warn
    description: Detail of the error log
    effective: {http: {url: 'http://127.0.0.1:8099/log_level'}}
  rate_limit:
    type: integer
    min: 0
    max: 1000000
    default: 0
    description: Requests a second for each client address; 0 for no limit
    effective: {http: {url: 'http://127.0.0.1:8099/rate_limit'}}
  maintenance:
    default: false
    description: Answer every request with 503
    effective: {http: {url: 'http://127.0.0.1:8099/maintenance'}}
  maintenance_message:
    type: string
    # Files escape nothing, so keep out what would end the string or name a variable.
    pattern: '[^"\\$\x00-\x1f]{1,200}'
    default: Down for maintenance
    description: The text of that answer
    effective: {http: {url: 'http://127.0.0.1:8099/maintenance_message'}}
files:
  - path: /run/configurator/http.conf
    template: |
      error_log stderr {{ parameters.log_level }};
      {%- if parameters.rate_limit %}
      limit_req_zone $binary_remote_addr zone=configurator:1m rate={{ parameters.rate_limit }}r/s;
      {%- endif %}
      server {
        listen 127.0.0.1:8099;
        access_log off;
        location / { return 200 "{{ revision }}"; }
        location = /log_level { return 200 "{{ parameters.log_level }}"; }
        location = /rate_limit { return 200 "{{ parameters.rate_limit }}"; }
        location = /maintenance { return 200 "{{ parameters.maintenance }}"; }
        location = /maintenance_message { return 200 "{{ parameters.maintenance_message }}"; }
      }
  - path: /run/configurator/server.conf
    template: |
      {%- if parameters.rate_limit %}
      limit_req zone=configurator burst={{ parameters.rate_limit }} nodelay;
      limit_req_status 429;
      {%- endif %}
      {%- if parameters.maintenance %}
      default_type text/plain;
      return 503 "{{ parameters.maintenance_message }}\n";
      {%- endif %}
check: [nginx, -t, -q]
reload: {signal: HUP}
# nginx can pass its check, refuse the HUP and go on with the old config. Only the revision proves that it did not.
verify: {http: {url: 'http://127.0.0.1:8099/'}, match: '{{ revision }}'}
