# shellcheck shell=bash
# Finding a PostgreSQL and building against it. Nothing here writes to the system's PostgreSQL.

SUPPORTED_VERSIONS=(15 16 17 18)

check_version_name() {
    is_one_of "$1" system "${SUPPORTED_VERSIONS[@]}" ||
        usage_error "unknown PostgreSQL \"$1\": choose from system ${SUPPORTED_VERSIONS[*]}"
}

major_version() {
    "$1" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}

# Prints why the installation of a pg_config cannot be used, or nothing if it can.
server_defect() {
    if ! has_command "$1" || [[ $("$1" --version 2>&1) != PostgreSQL* ]]; then
        echo "it is not a pg_config program"
    elif ! is_one_of "$(major_version "$1")" "${SUPPORTED_VERSIONS[@]}"; then
        echo "it is $("$1" --version); supported versions are ${SUPPORTED_VERSIONS[*]}"
    elif [[ ! -x $("$1" --bindir)/postgres ]]; then
        echo "its server is not installed (postgresql-$(major_version "$1") on Debian)"
    elif [[ ! -f $("$1" --includedir-server)/postgres.h ]]; then
        echo "its headers are not installed (postgresql-server-dev-$(major_version "$1") on Debian)"
    fi
}

# Installing Debian's server package starts a cluster, and installing its headers can upgrade a
# running server. Unpacking the packages into a directory of ours does neither.
unpack_distribution_server() {
    local target=$1 major packages libraries package
    has_command apt-get || die "found no PostgreSQL server with its headers; set PG_CONFIG to one"
    update_package_lists
    major=$(LC_ALL=C apt-cache depends postgresql | sed -nE 's/.*Depends: postgresql-([0-9]+)$/\1/p')
    is_one_of "$major" "${SUPPORTED_VERSIONS[@]}" ||
        die "this system offers PostgreSQL ${major:-in no version}; set PG_CONFIG to one of ${SUPPORTED_VERSIONS[*]}"

    packages=(postgresql-{,client-,server-dev-}"$major")
    say "Unpacking a private copy of ${packages[*]} into $target"
    rm -rf "$target" "$target.partial"
    mkdir -p "$target.partial"
    quietly env -C "$target.partial" apt-get download "${packages[@]}"
    for package in "$target.partial"/*.deb; do
        dpkg-deb -x "$package" "$target.partial"
        rm "$package"
    done
    # Without its JIT provider the server runs as usual, and needs no LLVM.
    rm -f "$target.partial/usr/lib/postgresql/$major/lib"/llvmjit*
    mapfile -t libraries < <(LC_ALL=C apt-cache depends "${packages[@]:0:2}" |
        awk '$1 == "Depends:" && $2 ~ /^(lib|zlib|tzdata)/ && $2 !~ /llvm/ { print $2 }')
    need_packages "${libraries[@]}"
    mv "$target.partial" "$target"
}

# Prints the first usable pg_config among its arguments.
first_usable() {
    local candidate
    for candidate; do
        [[ -n $(server_defect "$candidate") ]] || {
            command -v "$candidate"
            return
        }
    done
    return 1
}

distribution_pg_config() {
    local private=$BUILD/postgresql/distribution
    first_usable {,"$private"}/usr/lib/postgresql/*/bin/pg_config && return
    unpack_distribution_server "$private"
    first_usable "$private"/usr/lib/postgresql/*/bin/pg_config ||
        die "the PostgreSQL unpacked in $private does not run"
}

system_pg_config() {
    if [[ -n ${PG_CONFIG-} ]]; then
        first_usable "$PG_CONFIG" || die "cannot use PG_CONFIG=$PG_CONFIG: $(server_defect "$PG_CONFIG")"
    else
        first_usable pg_config || distribution_pg_config
    fi
}

# Prints nothing if that version would have to be fetched and there is no micromamba.
conda_pg_config() {
    local prefix=$BUILD/postgresql/$1
    if [[ ! -f $prefix/complete ]]; then
        has_command micromamba || return 0
        say "Fetching PostgreSQL $1 from conda-forge into $prefix"
        rm -rf "$prefix"
        quietly micromamba create -y -p "$prefix" --override-channels -c conda-forge "postgresql=$1"
        touch "$prefix/complete"
    fi
    echo "$prefix/bin/pg_config"
}

# Prints the pg_config for "system" or a major version; nothing if it is out of reach.
find_pg_config() {
    local installed
    if [[ $1 == system ]]; then
        system_pg_config
    elif installed=$(first_usable "/usr/lib/postgresql/$1/bin/pg_config"); then
        echo "$installed"
    else
        conda_pg_config "$1"
    fi
}

how_to_get_version() {
    echo "PostgreSQL $1 comes from conda-forge: put micromamba on PATH, or set PG_CONFIG to a copy of your own"
}

# Makes a pg_config the one that later builds and sandboxes use.
use_pg_config() {
    # Debian's /usr/bin/pg_config is a wrapper, and two names for one server would force rebuilds.
    pg_config=$("$1" --bindir)/pg_config
    pg_major=$(major_version "$pg_config")
    build_dir=$BUILD/pg$pg_major
    make_flags=(WERROR=1)
}

# As use_pg_config, for "system" or a major version.
use_version() {
    local found
    found=$(find_pg_config "$1")
    [[ -n $found ]] || die "$(how_to_get_version "$1")"
    use_pg_config "$found"
}

# use_build_variant NAME [MAKE_FLAG...]: builds with other flags, in a directory of their own.
use_build_variant() {
    build_dir=$BUILD/pg$pg_major-$1
    make_flags=("${@:2}")
}

# keep_if_built_for DIRECTORY IDENTITY: objects made for anything else look up to date to make.
keep_if_built_for() {
    [[ $(cat "$1/built-for" 2>/dev/null) != "$2" ]] || return 0
    rm -rf "$1"
    mkdir -p "$1"
    echo "$2" >"$1/built-for"
}

# Runs the project's Makefile out of tree. The executables' objects, in obj/, do not depend on the
# server or on having nvcc, so builds that differ only in those share them.
run_make() {
    local compilers objects
    compilers="$("${CC:-gcc}" --version) ${NVCC_ARCH-}"
    objects=$BUILD/objects/$(printf '%s' "${make_flags[@]/#NVCC=/}" | cksum | cut -d' ' -f1)
    keep_if_built_for "$objects" "$compilers"
    keep_if_built_for "$build_dir" "$pg_config $("$pg_config" --version) $compilers $objects"
    ln -sfn "$objects" "$build_dir/obj"
    # PGXS remembers the compilers of the machine that built the server, which may not be here,
    # and it clears VPATH unless that server was itself built out of tree.
    make -s -j "$(nproc)" -C "$build_dir" -f "$REPO/Makefile" -f "$REPO/scripts/conda/host-toolchain.mk" \
        VPATH="$REPO" PG_CONFIG="$pg_config" CC="${CC:-gcc}" with_llvm=no "${make_flags[@]}" "$@"
}

# Builds bench/ceilings.c beside the extension.
build_ceilings() {
    mkdir -p "$build_dir"
    "${CC:-gcc}" -std=gnu23 -D_GNU_SOURCE -O2 -Wall -Wextra -Werror -pthread \
        -o "$build_dir/ceilings" "$REPO/bench/ceilings.c" -ldl
}

# Prints the src/test directory that PGXS installs for a pg_config.
pgxs_test_dir() {
    realpath -m "$(dirname "$("$1" --pgxs)")/../test"
}

# Prints the directory of PostgreSQL::Test::Cluster. conda-forge leaves it out; the distribution's
# copy can drive any supported server.
tap_module_dir() {
    local directory lender
    directory=$(pgxs_test_dir "$pg_config")/perl
    if [[ ! -f $directory/PostgreSQL/Test/Cluster.pm ]]; then
        lender=$(distribution_pg_config)
        directory=$(pgxs_test_dir "$lender")/perl
    fi
    echo "$directory"
}
