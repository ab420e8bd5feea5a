#!/bin/sh
# Runs schemathesis against a daemon's own OpenAPI document. A test calls it, in a new network
# namespace and with a scratch home whose daemon listens on port 7770 and runs the scripted agent.
set -eu

PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
kit=$(dirname "$(readlink -f "$0")")

# The session that most requests name has an ended turn and a child. Another has a question open.
downbeat run --session seed hello
downbeat delegate seed --name child hello
downbeat run --session asking --detach '[[ask make]]'

# The one route that is left out would end the daemon.
PYTHONPATH=$kit PYTHONDONTWRITEBYTECODE=1 "$kit/installed/bin/schemathesis" \
    --config-file "$kit/schemathesis.toml" --no-color \
    run http://127.0.0.1:7770/v1/openapi.json --exclude-path /v1/daemon/stop \
    --header "Authorization: Bearer $(cat "$DOWNBEAT_HOME/token")"
