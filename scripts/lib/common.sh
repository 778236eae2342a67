# shellcheck shell=bash
# The library behind every entry point. This file sets up the shell and loads the other parts:
#
#   packages.sh  system packages and Python tools
#   postgres.sh  finding a PostgreSQL and building against it
#   sandbox.sh   private copies of a server, and throwaway clusters
#   bundle.sh    running from the output of scripts/bundle

set -euo pipefail
shopt -s nullglob inherit_errexit
# The unprivileged user who runs the servers must be able to read what is staged.
umask 022

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
BUILD=$(realpath -m "${PENSTOCK_BUILD_DIR:-$REPO/build}")
export PYTHONDONTWRITEBYTECODE=1

# PGHOST, PGSERVICE, PGDATA and the like would point our clients at the user's own clusters.
for variable in "${!PG@}"; do
    [[ $variable == PG_* ]] || unset "$variable"
done

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "${0##*/}: error: $*"
    exit 1
}

usage_error() {
    say "${0##*/}: error: $*; see $0 --help"
    exit 2
}

# Prints the comment at the top of the running script.
print_help() {
    sed -n '2,/^$/s/^# \?//p' "$0"
}

# need_value OPTION [VALUE...]
need_value() {
    [[ -n ${2-} ]] || usage_error "$1 needs a value"
}

has_command() {
    command -v "$1" >/dev/null
}

# is_one_of WORD CANDIDATE...
is_one_of() {
    [[ " ${*:2} " == *" $1 "* ]]
}

# Runs a command, showing its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    say "$output"
    die "this command failed: $*"
}

[[ $REPO$BUILD != *[[:space:]]* ]] || die "PGXS cannot build in a path with spaces: $REPO, $BUILD"

source "$REPO/scripts/lib/packages.sh"
source "$REPO/scripts/lib/postgres.sh"
source "$REPO/scripts/lib/sandbox.sh"
source "$REPO/scripts/lib/bundle.sh"
