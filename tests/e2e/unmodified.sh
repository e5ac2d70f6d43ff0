#!/usr/bin/env bash
# What a stock nginx and the workloads of fixtures/unmodified.yaml must do once they have the sidecar, whichever way it came.
. tests/e2e/steps.sh

in_app() { within "$(pods "$1")" "$1" "${@:2}"; }
nginx_statuses() { in_app nginx curl -s -o /dev/null -w '%{http_code}\n' 'http://127.0.0.1/?[1-20]' | sort -u | xargs; }
redis_maxmemory() { in_app redis redis-cli config get maxmemory | tail -n 1; }
postgresql_work_mem() { in_app postgresql psql -XAt -h 127.0.0.1 -U postgres -c 'SHOW work_mem'; }

# nginx logs a bad method at the level info. If the log is slow to show that, `await` asks again.
nginx_logs_info() {
  local path=/probe-$RANDOM
  in_app nginx curl -s -o /dev/null -X bad "http://127.0.0.1$path" || return
  sleep 0.5
  if [[ $(k logs "$(pods nginx)" -c nginx) == *"request: \"bad $path "* ]]; then echo yes; else echo no; fi
}

# set_and_unset APP PARAMETER=VALUE COMMAND BEFORE AFTER
set_and_unset() {
  local app=$1 setting=$2 ask=$3 before=$4 after=$5 flags=(--namespace "$NAMESPACE" --timeout "${PATIENCE}s")
  step "$app takes $setting, and goes back"
  await "$before" "$ask"
  await Ready field "configreport/$(pods "$app")" "{.report.services[?(@.name=='$app')].state}"
  expect '*Applied on 1 pod*' configurator set "$app" "$setting" -l "app=$app" --name "$app" "${flags[@]}"
  await "$after" "$ask"
  expect '*Undone on 1 pod*' configurator unset "$app" "${flags[@]}"
  await "$before" "$ask"
  expect "configurator-install=0 ?(configurator-copy=0 )configurator=0 $app=0" restarts "$(pods "$app")"
}

check_workloads() {
  step "nginx serves its image's site"
  await "The image's own site" in_app nginx curl -s http://127.0.0.1/
  set_and_unset nginx log_level=info nginx_logs_info no yes
  set_and_unset nginx rate_limit=1 nginx_statuses 200 '*429'
  set_and_unset redis maxmemory=64mb redis_maxmemory 33554432 67108864
  set_and_unset postgresql work_mem=64MB postgresql_work_mem 4MB 64MB

  step "a Job finds its files, and completes"
  k wait job/job --for condition=Complete --timeout "${PATIENCE}s" >/dev/null
  await logback.xml k logs job/job -c job
}
