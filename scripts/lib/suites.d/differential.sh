# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/test and the library set the variables
# Random queries, compared with stock PostgreSQL. test/differential/run has more options.

SERVER_SUITES+=(differential)
TEST_PACKAGES+=(python3-venv)

# Starts a cluster in the current directory, and puts psycopg within reach.
prepare_differential() {
    if using_bundle; then
        use_bundled_python_tools
    else
        need_python_tools bench/requirements.txt
    fi
    export PYTHONPATH=$REPO/test/differential${PYTHONPATH:+:$PYTHONPATH}
    start_cluster "$PWD/data" "$PWD/server.log" penstock.device="$device" autovacuum=off \
        max_worker_processes=32 max_parallel_workers=24 log_min_error_statement=fatal \
        log_checkpoints=off wal_init_zero=off
}

suite_differential() {
    local families=()
    [[ $only == '*' ]] || families=(--families "$only")
    trap stop_cluster EXIT
    prepare_differential
    python3 -m unittest -q test_judge
    "${time_limit[@]}" python3 -u -m penstock_differential "${families[@]}"
}
