# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/test and the library set the variables
# The test suites. To add one, write a function suite_NAME and put NAME in a list below.
#
# A suite runs in a subshell under `set -e`, in an empty directory that the server's user owns, and
# fails by its exit status. Its TAP lines ("ok 1", "not ok 2") are counted as tests; without any it
# counts as one. The *.log, *.diffs and *.out files that it leaves are kept.

# shellcheck disable=SC2034 # scripts/test uses these
{
    # These run once, with no server.
    STANDALONE_SUITES=(lint no-nvcc)
    # These run for each PostgreSQL version, with the extension staged in $server_bin.
    SERVER_SUITES=(unit regress isolation tap sanitizer)
}

# A hung test must fail, not stall the run.
time_limit=(timeout --verbose --foreground --kill-after 10 "${PENSTOCK_TEST_TIMEOUT:-600}")

# select_tests FILE...: sets $tests to the names, without folder or suffix, that match --only.
select_tests() {
    local file name
    tests=()
    for file; do
        name=$(basename "${file%.*}")
        # shellcheck disable=SC2053 # it is a pattern
        [[ $name == pg_penstock--* || $name != $only ]] || tests+=("$name")
    done
    ((${#tests[@]})) || die "no test of this suite matches \"$only\""
}

# Copies parts of the repository to ./input, where the server's user can read them.
stage_inputs() {
    mkdir -p input
    cp -r "$@" input
    chmod -R a+rX input
}

suite_lint() {
    "$REPO/scripts/lint"
}

suite_no-nvcc() {
    use_version "${versions[0]}"
    use_build_variant no-nvcc WERROR=1 NVCC=
    run_make
}

suite_unit() {
    local name status=0
    using_bundle || run_make unit
    select_tests "$REPO"/test/unit/test_*.c
    for name in "${tests[@]}"; do
        CMOCKA_MESSAGE_OUTPUT=TAP "${time_limit[@]}" "$build_dir/test/unit/$name" || status=1
    done
    return $status
}

regress_settings=()

# run_pg_regress PROGRAM EXPECTED_DIR: runs $tests from ./input against a new cluster.
# It leaves the engine's restarts and the device's chunks in engine.log.
run_pg_regress() {
    local program expected=$2 name status=0
    program=$SANDBOX/server$(pgxs_test_dir "$pg_config")/$1
    mkdir -p input/expected
    for name in "${tests[@]}"; do
        # pg_regress gives up on the whole run when a new test has no expected file yet.
        touch "input/expected/$name.out"
    done
    start_cluster "$PWD/data" "$PWD/server.log" penstock.device="$device" autovacuum=off \
        "${regress_settings[@]}"
    as_server_user "${time_limit[@]}" "$program" --bindir="$server_bin" --inputdir=input \
        --outputdir=. --encoding=UTF8 "${tests[@]}" || status=1
    "$server_bin/psql" -XAtq -c 'CREATE EXTENSION pg_penstock' \
        -c "SELECT restarts, chunks_$device FROM penstock.engine, penstock.stats" >engine.log
    stop_cluster
    if [[ -n $accept ]]; then
        mkdir -p "$expected"
        cp results/*.out "$expected"
        echo "Accepted: $expected now holds this output"
    fi
    return $status
}

suite_regress() {
    select_tests "$REPO"/sql/*.sql
    mapfile -t tests < <(printf '%s\n' setup "${tests[@]}" | awk '!seen[$0]++')
    stage_inputs "$REPO/sql" "$REPO/expected"
    run_pg_regress regress/pg_regress "$REPO/expected"
}

suite_isolation() {
    select_tests "$REPO"/test/isolation/specs/*.spec
    stage_inputs "$REPO"/test/isolation/*
    run_pg_regress isolation/pg_isolation_regress "$REPO/test/isolation/expected"
}

suite_tap() {
    local modules
    select_tests "$REPO"/test/t/*.pl
    tests=("${tests[@]/#/input/test/t/}")
    modules=$(tap_module_dir)
    stage_inputs "$REPO/test" "$modules"
    # Version 15's modules read TESTDIR, later ones TESTDATADIR and TESTLOGDIR.
    as_server_user PATH="$server_bin:$PATH" PENSTOCK_DEVICE="$device" \
        TESTDIR="$PWD" TESTDATADIR="$PWD/tmp_check" TESTLOGDIR="$PWD/tmp_check/log" \
        PG_REGRESS="$SANDBOX/server$(pgxs_test_dir "$pg_config")/regress/pg_regress" \
        "${time_limit[@]}" prove --verbose --jobs 3 -I "$PWD/input/perl" -I "$PWD/input/test/perl" \
        "${tests[@]/%/.pl}"
}

find_sanitizer() {
    PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer
}

# check_sanitizer_logs TOOL SUMMARY
# The engine outlives pg_ctl stop by a moment, and the sanitizer writes its summary after that.
check_sanitizer_logs() {
    local logs=(sanitizer.*.log) log deadline=$((SECONDS + 30))
    ((${#logs[@]})) || die "$1 wrote no log: the engine never ran under it"
    for log in "${logs[@]}"; do
        until grep -q ' SUMMARY: ' "$log" || ((SECONDS > deadline)); do
            sleep 0.2
        done
        head -n 60 "$log"
        grep -q ' SUMMARY: ' "$log" || die "$1 wrote no summary to $log"
        grep -qF "$2" "$log" || die "$1 found errors"
    done
    echo "ok 1 - $1 is clean"
}

# regress_under_sanitizer TOOL SUMMARY: in a folder of its own.
regress_under_sanitizer() (
    make_server_dir "$PWD/$1"
    cd "$1" || return
    cat >"$server_lib/penstock-engine" <<WRAPPER
#!/bin/sh
exec '$(find_sanitizer)' --tool $1 --log-file "$PWD/sanitizer.\$\$.log" '$server_lib/penstock-engine.real' "\$@"
WRAPPER
    chmod 755 "$server_lib/penstock-engine"
    # An instrumented kernel can take longer than the supervisor would wait.
    regress_settings=(penstock.engine_timeout=0)
    suite_regress
    check_sanitizer_logs "$@"
)

suite_sanitizer() {
    local engine=$server_lib/penstock-engine
    mv "$engine" "$engine.real"
    # shellcheck disable=SC2064 # the local is gone by the time the trap runs
    trap "mv '$engine.real' '$engine'" EXIT
    regress_under_sanitizer memcheck 'ERROR SUMMARY: 0 errors'
    # This one slows the kernels far more, and only looks at their shared memory.
    only=sieves regress_under_sanitizer racecheck 'RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)'
}

for suite_file in "$REPO"/scripts/lib/suites.d/*.sh; do
    # shellcheck source=/dev/null
    [[ ! -f $suite_file ]] || source "$suite_file"
done
