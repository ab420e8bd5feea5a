#!/bin/sh
# Runs schemathesis against a daemon's own OpenAPI document. `downbeat` must be on PATH.
#
# Made-up requests name programs to run, files to write and ports to open. So all of it happens
# where there is only loopback, the root is read-only, and no process outlives this script.
set -eu

if [ "${1:-}" != confined ]; then
    exec unshare --map-root-user --net --mount --pid --fork --mount-proc "$0" confined
fi
PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
kit=$(dirname "$(readlink -f "$0")")
scratch=$(mktemp -d -p "$PWD")
mount -t tmpfs scratch "$scratch"
mount -o remount,bind,ro /
cd "$scratch"
export HOME="$scratch" TMPDIR="$scratch" DOWNBEAT_HOME="$scratch/home"

mkdir home
printf 'default_agent = "shell"\nstart_timeout = "5s"\nlisten = 7770\n' >home/config.toml
# The session that most requests name has an ended turn, a child, and an open question.
downbeat run --session seed --approve all 'echo hello'
downbeat delegate seed --name child 'echo hello'
downbeat run --session asking --detach 'echo hello'

# The one route that is left out would end the daemon.
"$kit/installed/bin/schemathesis" --config-file "$kit/schemathesis.toml" --no-color \
    run http://127.0.0.1:7770/v1/openapi.json --exclude-path /v1/daemon/stop \
    --header "Authorization: Bearer $(cat home/token)"
