#!/usr/bin/env bash
# What the scenario `upgrade` is written in: the two versions, and the pods of fixtures/upgrade*.yaml.
. tests/e2e/steps.sh

released() { "$RELEASED_BINARY" "$@" --namespace "$NAMESPACE"; }
current() { configurator "$@" --namespace "$NAMESPACE"; }

image_values() { echo "image.repository=${1%:*},image.tag=${1##*:}"; }

await_controllers() {
  NAMESPACE=configurator await_rollout configurator-controller
  NAMESPACE=configurator await_rollout configurator-reloader
  await "$1 $1" kubectl --namespace configurator get pods -o 'jsonpath={.items[*].spec.containers[0].image}'
}

# start_pod FIXTURE NAME SIDECAR_IMAGE
start_pod() {
  sed -e "s|: NAME\b|: $2|g" -e "s|SIDECAR_IMAGE|$3|" -e "s|APP_IMAGE|$E2E_IMAGE|" "tests/e2e/fixtures/$1.yaml" |
    k create -f - >/dev/null
}

# change_image POD IMAGE. The kubelet of 1.29 leaves a native sidecar running, so it is stopped here, unless it goes by
# itself. Stopping it before the kubelet has seen the new image would start the old one once more.
change_image() {
  local pid deadline=$((SECONDS + 40))
  pid=$(within "$1" app pidof configurator)
  k set image "pod/$1" "configurator=$2" >/dev/null
  while [ $SECONDS -lt $deadline ]; do
    within "$1" app test -e "/proc/$pid" 2>/dev/null || return 0
    sleep 0.5
  done
  within "$1" app kill "$pid" 2>/dev/null || true
}

# The kubelet runs nothing in a container that it has not yet seen start.
await_app() {
  await '[1-9]*' field "configreport/$1" '{.report.services[0].pid}'
  k wait "pod/$1" --for condition=Ready --timeout "${PATIENCE}s" >/dev/null
}

# roll_out THREADS STEPS
roll_out() {
  k apply -f - >/dev/null <<YAML
apiVersion: rtcfg.dvext.io/v1alpha1
kind: ConfigRollout
metadata: {name: tuning}
spec:
  selector: {matchLabels: {app: shop}}
  service: app
  config: {parameters: {threads: $1}}
  steps: $2
  bake: 0s
  health: {deadline: 1h}
YAML
}

rollout_progress() { field configrollout/tuning '{.status.phase} {.status.progress} {.status.revision}'; }

in_effect() { within "$1" app grep -h '' /shared/{app.conf,workers,pages/title} | xargs; }
edited_keys() { within "$1" app grep -oE '^(pool|size) *= *"?[0-9]+' /shared/app.ini | tr -d ' "' | xargs; }

# Prints nothing if the edited file is the original, byte for byte.
difference_from_original() { within "$1" app cmp /originals/app.ini /shared/app.ini; }

# The actions that have run in a pod since this was last asked. A `get` changes nothing, and also runs for readings.
ran() { within "$1" app sh -c 'cd /shared && touch ran && mv ran read && sed /^get$/d read | xargs'; }

# A file that is written again gets another inode, even with the same text.
inodes() { within "$1" app stat -L -c %i /shared/{app.conf,app.ini,pages/title}; }

# Each value with its Generic, since when it is in effect and when it expires.
reported() { field "configreport/$1" '{.report.services[0].inEffect}'; }

# The version of the program that runs as the pod's sidecar.
sidecar_version() { within "$1" configurator configurator --version; }

reloader_record() { field deployment/app '{.metadata.annotations.rtcfg\.dvext\.io/reloader-seen}'; }
revision() { field deployment/app '{.metadata.annotations.deployment\.kubernetes\.io/revision}'; }
