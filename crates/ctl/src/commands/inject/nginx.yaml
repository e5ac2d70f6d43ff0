# For an nginx.conf that includes conf.d, as the official image's does.
recipe: nginx
# For the maintenance page, add the two lines that `configurator recipes nginx` shows, and keep only `recipe: nginx`.
remove: [maintenance, maintenance_message]
files:
  - path: /etc/nginx/conf.d/configurator.conf
    template: |
      # With wildcards, nginx still starts if this file outlives the sidecar.
      include /run/configurator/http*.conf;
      include /run/configurator/server*.conf;
