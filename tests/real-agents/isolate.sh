#!/bin/sh
# Usage: isolate.sh COMMAND...
# Runs COMMAND in a new network namespace, which has only loopback.
set -eu

PATH=$PATH:/usr/sbin:/sbin
# No namespace can be made in Downbeat's sandbox, so there the daemon must have been run by this.
if [ -n "${DOWNBEAT_SANDBOX:-}" ]; then
    [ "$(grep --count : /proc/net/dev)" = 1 ] && exec "$@"
    echo "isolate.sh: for a sandbox, start the daemon through isolate.sh" >&2
    exit 1
fi
set -- --net sh -c 'ip link set lo up && exec "$@"' isolate.sh "$@"
[ "$(id -u)" = 0 ] || set -- --map-root-user "$@"
exec unshare "$@"
