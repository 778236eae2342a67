# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/test and the library set the variables
# PostgreSQL's own regression and isolation suites, with every scan that can be offloaded forced.
# They must come from the server's own release, so this runs once, on the distribution's server.

STANDALONE_SUITES+=(upstream)
TEST_PACKAGES+=(bzip2 python3-venv)

# Downloads a source package into the current directory. The deb-src entries and their lists are
# kept there too, so the system's own apt configuration is left alone.
download_source_package() {
    local file apt=(apt-get -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$PWD/sources"
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache")
    mkdir -p sources lists/partial cache
    for file in /etc/apt/sources.lis[t] /etc/apt/sources.list.d/*.{list,sources}; do
        sed -E '/^deb-src /d; s/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"sources/${file##*/}"
    done
    # As in update_package_lists, a third party's repository may fail.
    "${apt[@]}" -qq update || true
    quietly "${apt[@]}" source --download-only "$1"
}

# Prints the src/test directory of the current server's release, fetching it if need be.
upstream_tests() {
    local release target tarballs
    release=$("$pg_config" --version | cut -d' ' -f2)
    target=$BUILD/postgresql/tests-$release
    if [[ ! -d $target ]]; then
        rm -rf "$target.partial"
        mkdir -p "$target.partial"
        cd "$target.partial" || return
        download_source_package "postgresql-$pg_major" >&2
        tarballs=(*_"$release".orig.tar.bz[2])
        ((${#tarballs[@]})) ||
            die "the server is $release, but the distribution's source is $(echo ./*.orig.tar.bz2): upgrade the server"
        tar -xf "${tarballs[0]}" "postgresql-$release"/src/test/{regress,isolation}
        mv "postgresql-$release/src/test" "$target"
        rm -rf "$target.partial"
    fi
    echo "$target"
}

# The C functions that the tests load. Those of 15 are not valid C23.
build_upstream_modules() {
    cp "$server_lib"/{autoinc,refint}.so input
    "${CC:-gcc}" -std=gnu17 -shared -fPIC -O1 -w -D_GNU_SOURCE -I "$("$pg_config" --includedir-server)" \
        -o input/regress.so input/regress/regress.c
}

# run_upstream_schedule SUITE PROGRAM SCHEDULE: leaves the output in SUITE/results, and the engine's
# counters in SUITE/engine.log.
run_upstream_schedule() {
    local suite=$1 program
    program=$SANDBOX/server$(pgxs_test_dir "$pg_config")/$suite/$2
    make_server_dir "$PWD/$suite"
    start_cluster "$PWD/data" "$PWD/$suite/postgres.log" penstock.mode=force penstock.device="$device"
    # Its status only says that something differs; a test that did not finish is caught later.
    as_server_user "${time_limit[@]}" "$program" --bindir="$server_bin" --dlpath="$PWD/input" \
        --inputdir="$PWD/input/$suite" --outputdir="$PWD/$suite" --schedule="input/$suite/$3" \
        >"$suite/schedule.log" || true
    "$server_bin/psql" -XAtq -c 'SET client_min_messages = warning; CREATE EXTENSION IF NOT EXISTS pg_penstock' \
        -c 'SELECT to_jsonb(e) || to_jsonb(s) FROM penstock.engine e, penstock.stats s' >"$suite/engine.log"
    stop_cluster
}

suite_upstream() {
    local found source
    python3 -m unittest discover -q "$REPO/test/upstream"
    found=$(distribution_pg_config)
    use_pg_config "$found"
    source=$(upstream_tests)
    quietly run_make
    stage_server
    trap stop_cluster EXIT
    stage_inputs "$source"/*
    build_upstream_modules
    run_upstream_schedule regress pg_regress parallel_schedule
    run_upstream_schedule isolation pg_isolation_regress isolation_schedule
    python3 "$REPO/test/upstream/classify.py" "$source" .
}
