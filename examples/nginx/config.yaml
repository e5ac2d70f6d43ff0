# Copied from config/nginx.yaml by `make manifests`.
#
# nginx: the log level, a rate limit and a maintenance page.
#
# The sidecar needs nginx's user and `shareProcessNamespace: true`, and writes to /run/configurator. It finds nginx's
# config, adds marked blocks to it while a value is set, and takes them out at the undo. A value that it cannot put
# into effect everywhere is refused, with the file that is in the way.
#
# A new replica gets such a value just after it starts. To have it from the first request, or where the config cannot
# be written, mount one emptyDir at /run/configurator in both containers, and give nginx.conf two lines:
#
#   http {
#     include /run/configurator/http*.conf;
#     server {
#       include /run/configurator/server*.conf;
#
# The rate limit and the maintenance page then apply only to the servers with the second line. With the wildcards, nginx
# also starts without the sidecar. A sidecar that runs from nginx's own image tests each change of those files with
# `nginx -t`, which takes 7 MB of memory beside the sidecar's own, and more for a large config.
#
# What nginx itself requires:
# - `log_level=debug` is refused unless it is built --with-debug. In the official image, start `nginx-debug` for that.
# - `return` answers before the rate limit is checked, so a location that uses it is not limited.
service: nginx
process:
  name: '^(nginx(-debug)?|openresty)$'
  cmdline: 'master process'
editable: '^/etc/nginx(/|$)|/nginx/conf(/|$)|nginx[^/]*[.]conf$'
placeholder: /etc/nginx/conf.d/configurator-placeholder.conf
# Someone else's reload loses the values if the blocks have gone, as they do when a ConfigMap is updated.
drift: {every: 10s, action: repair}
interpreter: sh -ec
functions: [app.sh, blocks.sh, nginx-scan.sh, nginx-plan.sh, nginx.sh]
env:
  SHARED_DIR: /run/configurator
# The actions only refuse what cannot work, since `reload` writes the blocks. They run again for each new nginx, whose
# container may have started with the image's files.
parameters:
  # It has no default, so that the levels in your own config hold until a Generic sets one.
  log_level:
    type: enum
    values: [debug, info, notice, warn, error]
    description: Detail of the error log, for HTTP requests
    set: require_possible
    unset: 'true'
    effective: loaded_value
    reapply: restart
  rate_limit:
    type: integer
    min: 0
    max: 1000000
    default: 0
    description: Requests a second for each client address; 0 for no limit
    set: require_possible
    effective: loaded_value
    reapply: restart
  maintenance:
    default: false
    description: Answer every request with 503, except the kubelet's probes
    enable: require_possible
    disable: 'true'
    effective: loaded_value
    reapply: restart
  maintenance_message:
    type: string
    # Files escape nothing, so keep out what would end the string or name a variable.
    pattern: '[^"\\$\x00-\x1f]{1,200}'
    default: Down for maintenance
    description: The text of that answer
    effective: loaded_value
files:
  # The commands read the values from this file's comments.
  - path: /run/configurator/http.conf
    template: |
      # log_level={{ parameters.log_level }}
      # rate_limit={{ parameters.rate_limit }}
      # maintenance={{ parameters.maintenance }}
      # maintenance_message={{ parameters.maintenance_message }}
      {%- if parameters.rate_limit %}
      limit_req_zone $binary_remote_addr zone=configurator:1m rate={{ parameters.rate_limit }}r/s;
      {%- endif %}
      {%- if parameters.log_level or parameters.rate_limit %}
      include /run/configurator/nginx/{{ revision }}*.conf;
      {%- endif %}
  - path: /run/configurator/server.conf
    template: |
      {%- if parameters.rate_limit %}
      limit_req zone=configurator burst={{ parameters.rate_limit }} nodelay;
      limit_req_status 429;
      {%- endif %}
      {%- if parameters.maintenance %}
      default_type text/plain;
      if ($http_user_agent !~ "^kube-probe/") { return 503 "{{ parameters.maintenance_message }}\n"; }
      {%- endif %}
  - {path: /run/configurator/revision, template: '{{ revision }}'}
check: check_included_files
reload:
  steps: [write_blocks, {signal: HUP}, await_new_workers]
# nginx can pass its check, refuse the HUP and go on with the old config. Only new workers prove that it did not.
verify: {run: require_loaded, timeout: 15s}
