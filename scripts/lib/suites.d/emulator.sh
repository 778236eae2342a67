# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/test and the library set the variables
# Other suites with penstock.device = gpu, against test/emulator, on the first PostgreSQL version.
# PENSTOCK_EMULATE lists the suites to run in full, in place of the default's short selection.

STANDALONE_SUITES+=(emulator)
TEST_PACKAGES+=(g++)

EMULATED_SUITES=(regress isolation differential tap)

# The slowest regress tests under emulation.
LEFT_OUT_BY_DEFAULT='executor|faults|parameters|shortcuts'

# Stages a server whose engine has the emulator for its driver.
stage_emulator() {
    use_version "${versions[0]}"
    quietly run_make -f "$REPO/test/emulator/emulator.mk" all emulator
    stage_server
    cp "$build_dir"/obj/emulator/{penstock-engine,libcuda.so.1} "$server_lib"
    # The watchdog sees a kernel that runs inside the driver as a driver that hangs.
    echo 'penstock.engine_timeout = 2min' \
        >>"$SANDBOX/server$("$pg_config" --sharedir)/postgresql.conf.sample"
}

# The results would be right even if the emulator had aborted, since PostgreSQL then does the work.
check_gpu_did_the_work() {
    local restarts chunks
    IFS='|' read -r restarts chunks <engine.log
    echo "# the gpu ran $chunks chunks"
    ((restarts == 0)) || die "the engine restarted $restarts times"
    ((chunks > 0)) || die "the gpu did no work"
}

show_emulator_complaints() {
    grep -rhE --include='*.log' 'emulator: |runtime error: |penstock-engine \(PID [0-9]+\) ended' . |
        head -n 20 || true
}

# emulate SUITE: runs it in a folder of its own.
emulate() (
    make_server_dir "$PWD/$1"
    cd "$1" || return
    "suite_$1"
    [[ $1 != regress && $1 != isolation ]] || check_gpu_did_the_work
)

suite_emulator() {
    local suite names left_out='*_gpu_bandwidth' # it measures a real card
    # shellcheck disable=SC2034 # the other suites read these
    local device=gpu accept=''
    IFS=', ' read -ra names <<<"${PENSTOCK_EMULATE:-regress isolation}"
    for suite in "${names[@]}"; do
        is_one_of "$suite" "${EMULATED_SUITES[@]}" ||
            die "PENSTOCK_EMULATE has \"$suite\": choose from ${EMULATED_SUITES[*]}"
    done
    [[ -n ${PENSTOCK_EMULATE-} ]] || left_out+="|$LEFT_OUT_BY_DEFAULT"
    unset CUDA_VISIBLE_DEVICES
    stage_emulator
    trap '(($? == 0)) || show_emulator_complaints; stop_cluster; abort_clusters "$PWD"' EXIT
    for suite in "${names[@]}"; do
        if [[ $only == '*' && $suite != differential ]]; then
            only="!($left_out)" emulate "$suite"
        else
            emulate "$suite"
        fi
    done
    [[ -z ${PENSTOCK_EMULATE-} ]] || return 0
    only='*_sharing' emulate tap
    prepare_differential
    "${time_limit[@]}" python3 -u -m penstock_differential --queries 600
}
