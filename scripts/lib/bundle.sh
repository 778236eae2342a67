# shellcheck shell=bash
# Running from the output of scripts/bundle, on a host with no network and no build dependencies.

BUNDLE=$BUILD/bundle
UNPACKED=$BUILD/unpacked

using_bundle() {
    [[ -n ${bundle_in_use-} ]]
}

# Identifies the sources of the bundled binaries.
source_fingerprint() {
    (cd "$REPO" && find Makefile ./*.control src kmod/{raid0,uapi}.h sql/pg_penstock--*.sql test/{hooks,unit} bench/*.c -type f \
        \( -name '*.[ch]' -o -name '*.cu' -o -name '*.sql' -o -name '*.control' -o -name Makefile \) |
        LC_ALL=C sort | xargs cat | cksum)
}

unpack_archive() {
    if has_command xz; then
        xz -dc -T0 "$1" | tar -x -C "$UNPACKED" --no-same-owner
    else
        python3 -W ignore -m tarfile -e "$1" "$UNPACKED"
    fi
}

# Takes the place of need_packages, use_version and run_make.
use_bundle() {
    [[ -f $BUNDLE/sources.id ]] || die "there is no bundle in $BUNDLE; make one with scripts/bundle"
    [[ $(source_fingerprint) == "$(<"$BUNDLE/sources.id")" ]] ||
        say "WARNING: the sources have changed since the bundle was made; its binaries are older"
    if ! cmp -s "$BUNDLE/runtime.id" "$UNPACKED/runtime.id"; then
        rm -rf "$UNPACKED"
        mkdir -p "$UNPACKED"
        unpack_archive "$BUNDLE/runtime.tar.xz"
        relocate_conda_server "$UNPACKED/postgresql"
        cp "$BUNDLE/runtime.id" "$UNPACKED"
    fi
    rm -rf "$UNPACKED/build"
    unpack_archive "$BUNDLE/penstock.tar.xz"

    bundle_in_use=yes
    use_pg_config "$UNPACKED/postgresql/bin/pg_config"
    # shellcheck disable=SC2034 # the entry points use it
    build_dir=$UNPACKED/build
}

# Takes the place of need_python_tools.
use_bundled_python_tools() {
    local wanted
    wanted=$(<"$UNPACKED/python/version")
    [[ $(python3 --version) == "Python $wanted."* ]] ||
        die "the bundle is for Python $wanted, not $(python3 --version); see scripts/bundle --python"
    export PYTHONPATH=$UNPACKED/python PATH=$UNPACKED/python/bin:$PATH
}

# Lets the engine and the unit tests, whoever runs them, load the libraries that the host lacks.
use_bundled_libraries() {
    cp -r "$UNPACKED/build/lib" "$SANDBOX"
    export LD_LIBRARY_PATH=$SANDBOX/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}
