#!/bin/sh
# Usage: isolate.sh COMMAND...
# Runs COMMAND in a new network namespace, which has only loopback.
set -eu

PATH=$PATH:/usr/sbin:/sbin
set -- --net sh -c 'ip link set lo up && exec "$@"' isolate.sh "$@"
[ "$(id -u)" = 0 ] || set -- --map-root-user "$@"
exec unshare "$@"
