# shellcheck shell=bash
# Source this and call start_postgres, to get a server for the tests until the shell exits.

as_postgres() {
    if ((EUID == 0)); then
        (cd / && setpriv --reuid=postgres --regid=postgres --clear-groups "$@")
    else
        "$@"
    fi
}

start_postgres() {
    local programs
    programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort --version-sort | tail -n 1)
    postgres_folder=$(as_postgres mktemp --directory)
    postgres_control=("$programs/pg_ctl" --pgdata "$postgres_folder/data" --silent --wait)
    trap stop_postgres EXIT
    as_postgres "$programs/initdb" "$postgres_folder/data" --username downbeat --auth trust \
        --encoding UTF8 --no-locale --no-sync >/dev/null
    # It listens only on a socket in its own private folder. A test reads its log back.
    as_postgres "${postgres_control[@]}" start --log "$postgres_folder/log" --options \
        "-c listen_addresses= -k $postgres_folder -c max_connections=400 -c wal_keep_size=1GB"
    export DOWNBEAT_TEST_POSTGRES="postgres://downbeat@${postgres_folder//\//%2F}"
}

stop_postgres() {
    as_postgres "${postgres_control[@]}" stop --mode immediate || true
    rm -rf "$postgres_folder"
}
