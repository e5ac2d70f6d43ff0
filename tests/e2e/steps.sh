#!/usr/bin/env bash
# What the scenarios are written in. Each runs from the repository's root and works in one namespace, $NAMESPACE.
set -euo pipefail

# Many scenarios start their pods at once, so on a small node the last of them takes minutes.
PATIENCE=${E2E_PATIENCE:-360}

# The limit that `inject` and the label give by default. A program that is not optimised would fill it with its own pages,
# and so would the installer's copy of that program.
SIDECAR_LIMITS=memory=64Mi
[ "$BUILD_PROFILE" = release ] || SIDECAR_LIMITS=memory=192Mi

k() { kubectl --namespace "$NAMESPACE" "$@"; }

# Says what the next lines show.
step() { echo "- $*"; }

fail() { echo "FAILED: $*" >&2; exit 1; }

describe_namespace() {
  local pod
  echo "The namespace $NAMESPACE holds:"
  k get pods,generics,configreports -o wide | cut -c-300
  k get events --field-selector type=Warning,reason!=MissingClusterDNS
  for pod in $(k get pods -o name); do k logs "$pod" --all-containers --prefix --ignore-errors --tail 25; done
}

# explain_exit STATUS COMMAND
explain_exit() {
  [ "$1" != 0 ] || return 0
  # `fail` has said why, but a command that stops the scenario through `set -e` may have said nothing.
  [ "$2" = 'exit 1' ] || echo "FAILED: \`$2\` ended with status $1"
  [ -z "${NAMESPACE:-}" ] || describe_namespace
}
trap 'explain_exit $? "$BASH_COMMAND"' EXIT

# Notes an object outside any namespace, for the runner to remove.
made() { echo "$1" >>"$E2E_MADE"; }

# It fails on one that exists, which is not ours to remove.
new_namespace() {
  kubectl create namespace --save-config "$1" >/dev/null
  made "namespace/$1"
}

use_namespace() {
  new_namespace "$1"
  NAMESPACE=$1
  # Until a controller has made this account, the API server refuses a pod that names no other.
  await default field serviceaccount/default '{.metadata.name}'
}

# Our own node has no provisioner, so the claim `data` gets a folder.
provide_volume() {
  [ "${E2E_CLUSTER:-}" != current ] || return 0
  kubectl create -f - >/dev/null <<YAML
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NAMESPACE}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {namespace: $NAMESPACE, name: data}
  hostPath: {path: $(mktemp -d)}
YAML
  made "persistentvolume/$NAMESPACE"
  # A binder that has not seen this volume would give the claim another scenario's.
  await Available field "persistentvolume/$NAMESPACE" '{.status.phase}'
}

apply_example() {
  use_namespace "example-$1"
  kubectl apply -k "examples/$1" >/dev/null
}

# That example runs a copy of the program, whose pages count toward its limit. One that is not optimised has far more.
nginx_mebibytes() { if [ "$BUILD_PROFILE" = release ]; then echo 16; else echo 96; fi; }
nginx_example() { kubectl kustomize examples/nginx | sed "s/memory: 16Mi/memory: $(nginx_mebibytes)Mi/"; }

inject() { command configurator inject --limits "$SIDECAR_LIMITS" "$@"; }

# inject_example NAME FLAGS...
inject_example() {
  use_namespace "example-$1"
  kubectl kustomize "examples/$1" | inject "${@:2}" | kubectl apply -f - >/dev/null
}

fixture() { sed -e "s|localhost/configurator\$|$E2E_IMAGE|" -e "s|SIDECAR_LIMITS|$SIDECAR_LIMITS|" "tests/e2e/fixtures/$1.yaml"; }
apply_fixture() { fixture "$1" | k apply -f - >/dev/null; }

# generic NAME SERVICE PARAMETERS
generic() {
  k apply -f - >/dev/null <<YAML
apiVersion: rtcfg.dvext.io/v1alpha1
kind: Generic
metadata: {name: $1}
spec: {service: $2, config: {parameters: {$3}}}
YAML
}

# expect PATTERN COMMAND...: all that the command prints matches the glob.
expect() {
  local pattern=$1 output; shift
  output=$("$@" 2>&1) || true
  # shellcheck disable=SC2053
  [[ $output == $pattern ]] || fail "\`$*\` printed '$output', not '$pattern'"
}

# The same, sooner or later.
await() {
  local deadline=$((SECONDS + PATIENCE))
  until (expect "$@") 2>/dev/null; do
    [ $SECONDS -lt $deadline ] || { expect "$@"; return; }
    sleep 1
  done
}

await_rollout() { k rollout status "deployment/$1" --timeout "${PATIENCE}s" >/dev/null; }

# The names of the app's pods that are not on their way out, oldest first.
pods() {
  k get pods -l "app=$1" --sort-by .metadata.creationTimestamp \
    -o go-template='{{range .items}}{{if not .metadata.deletionTimestamp}}{{println .metadata.name}}{{end}}{{end}}'
}

field() { k get "$1" -o "jsonpath=$2"; }

# As `container=count`, init containers first.
restarts() {
  field "pod/$1" "{range .status['initContainerStatuses','containerStatuses'][*]}{.name}={.restartCount} {end}" | xargs
}

# What the pod's report says of a Generic.
state() { field "configreport/$1" "{.report.generics[?(@.name=='$2')].state}"; }

# within POD CONTAINER COMMAND...
within() { k exec "$1" -c "$2" -- "${@:3}"; }

# signal SIGNAL POD CONTAINER NAME: from that container, to the pod's processes with that name.
# It is enough that one gets it, since a worker or a fork may have ended before its turn.
signal() {
  # shellcheck disable=SC2016
  within "$2" "$3" sh -c 'status=1
    for pid in $(grep -lx "$1" /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3); do kill -"$0" "$pid" && status=0; done
    exit $status' "$1" "$4"
}

# count POD CONTAINER TEXT: the lines of its log that hold the text.
count() {
  local log
  log=$(k logs "$1" -c "$2") && grep -cF "$3" <<<"$log"
}
