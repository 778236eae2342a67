# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/test sets the variables
# The kernel module and peer-to-peer reads, in QEMU.

STANDALONE_SUITES+=(lab)

suite_lab() {
    source "$REPO/scripts/lib/kernel.sh"
    if kernel_is_available stable; then
        # Each command in a guest has a time limit of its own.
        "$REPO/scripts/lab" test --only "$only"
    else
        echo "ok 1 # SKIP the lab needs Debian's kernel packages for x86-64"
    fi
}
