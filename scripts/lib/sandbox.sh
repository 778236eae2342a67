# shellcheck shell=bash
# shellcheck disable=SC2154 # postgres.sh sets pg_config
# Private copies of a server, and throwaway clusters. They live in one temporary directory, outside
# the repository, because an unprivileged user runs them and may be unable to reach it.

server_user=()
((EUID != 0)) || server_user=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)

as_server_user() {
    "${server_user[@]}" env HOME="$SANDBOX/run" TMPDIR="$SANDBOX/run" "$@"
}

# Makes a directory that only the server's user, and root, can enter.
make_server_dir() {
    mkdir -p "$1"
    chmod 700 "$1"
    ((EUID != 0)) || chown nobody: "$1"
    as_server_user test -w "$1" ||
        die "the user nobody, who runs the server, cannot reach $1; choose a place such as /var/tmp"
}

open_sandbox() {
    # /tmp is often a tmpfs, which has no disk to read directly.
    SANDBOX=$(mktemp -d "$(realpath "${TMPDIR:-/var/tmp}")/penstock.XXXXXX")
    trap close_sandbox EXIT
    trap 'exit 130' INT
    chmod 755 "$SANDBOX"
    make_server_dir "$SANDBOX/run"
}

close_sandbox() {
    trap '' INT TERM
    stop_cluster || true
    abort_clusters "$SANDBOX"
    rm -rf "$SANDBOX"
}

# Stops every server whose data is below a directory, such as those that a killed TAP test leaves.
abort_clusters() {
    local data
    while read -r data; do
        as_server_user "$server_bin/pg_ctl" stop -D "$data" -m immediate &>/dev/null || true
    done < <(find "$1" -name postmaster.pid -printf '%h\n' 2>/dev/null)
}

# relocate_conda_server PREFIX: tells a copied or unpacked server where it now is. Other builds find
# their files relative to the executable. conda-forge's has absolute paths compiled in, padded with
# zeros so that they can be rewritten in place.
relocate_conda_server() {
    local configure
    configure=$("$1/bin/pg_config" --configure)
    [[ $configure == *-conda-linux-* && $configure =~ --prefix=([^\']+) ]] || return 0
    # shellcheck disable=SC2016 # these are Perl's variables
    OLD=${BASH_REMATCH[1]} NEW=$1 find "$1/bin" "$1/lib/pgxs/src/test" -type f -executable \
        -exec perl -0777 -pi -e '
            s{(\Q$ENV{OLD}\E[^\0]*)\0+}{
                my ($text, $room) = ($1, length $&);
                $text =~ s/\Q$ENV{OLD}/$ENV{NEW}/g;
                length $text < $room or die "this path is too long: $ENV{NEW}\n";
                pack "a$room", $text
            }ge' {} +
}

# Copies the current PostgreSQL into the sandbox and installs the extension there, keeping the layout.
stage_server() {
    local root=$SANDBOX/server bindir libdir directories
    bindir=$("$pg_config" --bindir)
    libdir=$("$pg_config" --libdir)
    mapfile -t directories < <("$pg_config" --bindir --pkglibdir --sharedir)
    server_bin=$root$bindir
    # shellcheck disable=SC2034 # the suites use it
    server_lib=$root${directories[1]}
    # A private prefix keeps libpq beside the server's modules or one level above them.
    [[ $bindir == /usr/bin || $libdir != "${bindir%/bin}/lib" ]] || directories[1]=$libdir

    rm -rf "$root"
    mkdir "$root"
    tar -c -C / --exclude=bitcode --exclude='*.a' --exclude=terminfo --exclude='man[2-9]' \
        "${directories[@]#/}" | tar -x -C "$root" --no-same-owner
    relocate_conda_server "${server_bin%/bin}"
    if using_bundle; then
        use_bundled_libraries
    else
        quietly run_make install install-test-modules DESTDIR="$root"
    fi
    chmod -R a+rX "$root"
}

# start_cluster DATA_DIR LOG_FILE [NAME=VALUE...]
# Creates the cluster if need be, starts it on a private socket and points libpq at it.
start_cluster() {
    local data=$1 log=$2 setting value
    export PGHOST=$SANDBOX/run PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
    [[ -f $data/PG_VERSION ]] ||
        quietly as_server_user env -C / "$server_bin/initdb" -D "$data" -U postgres --auth=trust \
            --encoding=UTF8 --no-locale --data-checksums --no-sync
    [[ $(<"$data/PG_VERSION") == "$pg_major" ]] ||
        die "$data belongs to PostgreSQL $(<"$data/PG_VERSION"), and this is $pg_major"
    for setting in listen_addresses= unix_socket_directories="$PGHOST" port="$PGPORT" fsync=off \
        shared_preload_libraries=pg_penstock "${@:3}"; do
        value=${setting#*=}
        echo "${setting%%=*} = '${value//\'/\'\'}'"
    done | as_server_user tee "$data/postgresql.auto.conf" >/dev/null

    # The link tells the exit trap about the cluster, even if a subshell started it.
    ln -sfn "$data" "$SANDBOX/cluster"
    as_server_user env -C / "$server_bin/pg_ctl" start -s -D "$data" -l "$log" && return
    rm "$SANDBOX/cluster"
    tail -n 20 "$log" >&2
    die "the server did not start"
}

stop_cluster() {
    [[ -L $SANDBOX/cluster ]] || return 0
    local stop=(as_server_user env -C / "$server_bin/pg_ctl" stop -s -D "$(readlink "$SANDBOX/cluster")")
    rm "$SANDBOX/cluster"
    "${stop[@]}" -m fast -t 60 && return
    "${stop[@]}" -m immediate
    return 1
}
