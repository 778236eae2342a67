# shellcheck shell=bash
# The fuzzers, for a few seconds. test/fuzz/run has more options.

STANDALONE_SUITES+=(fuzz)

suite_fuzz() {
    "$REPO/test/fuzz/run" --quick
}
