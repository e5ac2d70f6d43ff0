# shellcheck shell=sh
# Decides which lines put the values into effect, and where they go. It reads and writes no file.

# Takes the output of scan_config on stdin, and the values in variables of their own names. Prints lines of these kinds:
#
#   edit PATH LINE COLUMN LENGTH TEXT   A block with TEXT, in place of LENGTH bytes of the owner's
#   included TEXT                       A line for the `http` block, which the owner's include of http.conf brings in
#   refuse PARAMETER REASON
#   own_level LEVEL
plan_changes() {
  LC_ALL=C awk '
    BEGIN {
      FS = OFS = "\t"
      level = ENVIRON["log_level"]; rate = ENVIRON["rate_limit"] + 0; folder = ENVIRON["SHARED_DIR"]
      split("emerg alert crit error warn notice info debug", names, " ")
      for (rank in names) ranks[names[rank]] = rank + 0
      # Blocks are numbered from 1. The top level is 0.
      block = 0
    }

    $1 == "default_log" { default_log = $2 }
    $1 == "no_debug_log" { lacks_debug_log = 1 }
    $1 ~ /^map_hash_/ { sizes_maps = 1 }
    $1 == "file" { file = files[++file_depth] = $2; editable[file] = $3 == "editable"; file_names[file] = $4 }
    $1 == "end" { file = files[--file_depth] }
    $1 == "open" {
      parents[++blocks] = block
      servers[blocks] = $2 == "server" ? blocks : servers[block]
      block = blocks
      block_files[block] = file; starts[block] = $3 OFS $4; insides[block] = $5 OFS $6
      places[block] = "the " $2 " at " file_names[file] ":" $3
      if ($2 == "http") http = block
    }
    $1 == "close" { block = parents[block] }
    # The owner discards what goes to /dev/null, at any level.
    $1 == "error_log" && !(servers[block] && $2 ~ /^.?\/dev\/null.?$/) {
      log_blocks[++logs] = block; log_files[logs] = file; log_names[logs] = $2; log_spans[logs] = $4 OFS $5 OFS $6
      log_levels[logs] = $3 ~ /^debug/ ? "debug" : $3
      log_places[logs] = "the error_log at " file_names[file] ":" $4
    }
    $1 ~ /^(error_log|return|default_type|limit_req|limit_req_status)$/ { has[block, $1] = 1; is_used[$1] = 1 }
    $1 == "limit_req_dry_run" && $2 == "on" { dry_run_file = file_names[file] }
    $1 == "ours" {
      has[block, $2] = 1
      if ($2 == "server.conf" && servers[block]) { has_chosen_servers = 1; is_too_late[block] = has[block, "return"] }
    }
    # The first place in the `http` block that can take our lines.
    http && block == http && hook == "" {
      if ($1 == "open" && editable[file]) hook = file OFS insides[http]
      if (($1 == "file" && editable[file]) || $1 == "addable") hook = $2 OFS 1 OFS 1
    }

    function refuse(parameter, reason) {
      if (!refused[parameter]++) print "refuse", parameter, reason
    }

    function refuse_fixed(parameter, place, remedy) {
      if (ENVIRON["CONFIGURATOR_ATTACHED"] != "") {
        refuse(parameter, "an agent cannot change " place ", since that file is on a read-only or persistent volume, " \
          "or the user of nginx may not write it; add a sidecar with `configurator inject`")
      }
      refuse(parameter, "the sidecar cannot change " place ". Mount that file from a ConfigMap and inject again, or " remedy)
    }

    function add_to_http(parameter, text) {
      if (has[http, "http.conf"]) print "included", text
      else if (hook != "") print "edit", hook, 0, text
      else refuse_fixed(parameter, places[http], "add `include " folder "/http*.conf;` to it")
    }

    function add_to_block(number, text) { print "edit", block_files[number], insides[number], 0, text }

    # Once the owner has included server.conf in a server, the others are meant to stay as they are.
    function is_chosen(number) {
      return !has_chosen_servers || has[number, "server.conf"] || has[servers[number], "server.conf"]
    }

    function own_level(number, source, found) {
      source = has[http, "error_log"] ? http : 0
      for (number = 1; number <= logs; number++) {
        if (log_blocks[number] == source && ranks[log_levels[number]] > ranks[found]) found = log_levels[number]
      }
      return found == "" ? "error" : found
    }

    # An error_log in a block hides those around it.
    function plan_level(number) {
      if (level == "debug" && lacks_debug_log) {
        refuse("log_level", "this nginx is built without --with-debug, and logs no more at debug than at info. " \
          "Set log_level=info, or start a debug build, such as nginx-debug in the official image")
      }
      if (!has[0, "error_log"] && !has[http, "error_log"]) add_to_http("log_level", "error_log " default_log " " level ";")
      for (number = 1; number <= logs; number++) {
        if (log_blocks[number] == 0 || log_levels[number] != level) plan_log(number)
      }
    }

    function plan_log(number, directive) {
      directive = "error_log " log_names[number] " " level ";"
      if (log_blocks[number] == 0) {
        if (!has[http, "error_log"]) add_to_http("log_level", directive)
      } else if (editable[log_files[number]]) {
        print "edit", log_files[number], log_spans[number], level
      } else if (log_blocks[number] == http && ranks[level] > ranks[log_levels[number]]) {
        # Both directives then write to the log, which can only add detail.
        add_to_http("log_level", directive)
      } else {
        refuse_fixed("log_level", log_places[number], "move that line to the top level of nginx.conf")
      }
    }

    # Clients that come through a node port can have the address of the kubelet, whose probes would then fail. So probes
    # are counted apart. nginx refuses a map_hash_* directive that follows a map, and ours may be the first.
    function zone(name, settings, probe_map) {
      settings = " zone=" name ":1m rate=" rate "r/s;"
      if (sizes_maps) return "limit_req_zone $binary_remote_addr" settings
      probe_map = "map $http_user_agent $configurator_probe { ~^kube-probe/ 1; }"
      return probe_map " limit_req_zone $binary_remote_addr$configurator_probe" settings
    }

    function limit(name) { return "limit_req zone=" name " burst=" rate " nodelay;" }

    function plan_rate_limit(number, text) {
      if (dry_run_file != "") refuse("rate_limit", dry_run_file " has `limit_req_dry_run on`, so nginx would refuse no request")
      if (!has_chosen_servers && !has[http, "server.conf"]) {
        text = (has[http, "http.conf"] ? "" : zone("configurator") " ") limit("configurator")
        # The status also holds for the limits of the owner.
        if (!is_used["limit_req"] && !has[http, "limit_req_status"]) text = text " limit_req_status 429;"
        add_to_http("rate_limit", text)
      }
      for (number = 1; number <= blocks; number++) {
        if (servers[number] && has[number, "limit_req"] && !has[number, "server.conf"] && is_chosen(number)) plan_own_limit(number)
      }
    }

    # A block with a limit_req inherits none. Its zone goes into the same file, since a restart or an update may take the
    # blocks out of any one file, and nginx does not start with a limit whose zone is missing.
    function plan_own_limit(number, server, path) {
      server = servers[number]; path = block_files[number]
      if (!editable[path] || path != block_files[server]) {
        refuse_fixed("rate_limit", places[number] ", which has its own limit_req", "add `include " folder "/server*.conf;` to it")
        return
      }
      print "edit", path, starts[server], 0, zone("configurator_" server)
      add_to_block(number, limit("configurator_" server))
    }

    # A probe that got 503 would take the pod out of its Service, or restart it.
    function plan_maintenance(number, page, type) {
      page = "if ($http_user_agent !~ \"^kube-probe/\") { return 503 \"" ENVIRON["maintenance_message"] "\\n\"; }"
      for (number = 1; number <= blocks; number++) {
        if (servers[number] != number || !is_chosen(number)) continue
        if (has[number, "server.conf"] && !is_too_late[number]) continue
        type = has[number, "default_type"] || has[number, "server.conf"] ? "" : "default_type text/plain; "
        if (editable[block_files[number]]) add_to_block(number, type page)
        else refuse_fixed("maintenance", places[number], "start it with `include " folder "/server*.conf;`")
      }
    }

    END {
      print "own_level", own_level()
      if (!http) {
        split("log_level rate_limit maintenance", parameters, " ")
        for (each in parameters) refuse(parameters[each], "the config of nginx has no `http` block")
        exit
      }
      if (level != "") plan_level()
      if (rate) plan_rate_limit()
      if (ENVIRON["maintenance"] == "true") plan_maintenance()
    }'
}
