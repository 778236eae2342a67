# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/test and the library set the variables
# Fails if the table that ends docs/offloaded.md is not the extension's. --accept rewrites it.

SERVER_SUITES+=(reference)

suite_reference() {
    local page=$REPO/docs/offloaded.md
    trap stop_cluster EXIT
    start_cluster "$PWD/data" "$PWD/server.log"
    sed '/^| Argument types | Operations |$/{n;q}' "$page" >offloaded.md
    PGCLIENTENCODING=UTF8 as_server_user "$server_bin/psql" -XqAt -v ON_ERROR_STOP=1 -d postgres \
        -c 'CREATE EXTENSION IF NOT EXISTS pg_penstock' -f - <"$REPO/scripts/offloaded.sql" >>offloaded.md
    [[ -z $accept ]] || cp offloaded.md "$page"
    diff -u "$page" offloaded.md ||
        die "docs/offloaded.md is stale: run scripts/test --pg system reference --accept"
}
