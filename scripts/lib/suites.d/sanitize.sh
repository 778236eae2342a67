# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/test and the library set the variables
# scripts/test --sanitize: the server's suites, on a build with the compiler's sanitizers.

SANITIZER_REPORT='runtime error: |(ERROR|WARNING|FATAL): [A-Za-z]+Sanitizer'

# use_sanitized_build address|thread
use_sanitized_build() {
    local checks=-fsanitize=thread extension=''
    if [[ $1 == address ]]; then
        checks='-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all'
        extension=$checks
    fi
    # With every operator inlined and instrumented, the kernels take minutes to compile.
    use_build_variant "$1" NVCC= COPT="$extension" TOOL_CFLAGS="-O1 -g -Dalways_inline=unused $checks"
}

# Once, for all that the server's user runs from now on.
prepare_sanitizer() {
    # shellcheck disable=SC2034 # the suites use it
    time_limit[-1]=${PENSTOCK_TEST_TIMEOUT:-3600}
    export PENSTOCK_SANITIZER=$1 PG_TEST_TIMEOUT_DEFAULT=900 UBSAN_OPTIONS=print_stacktrace=1
    [[ $1 == address ]] || return 0
    # The server is not instrumented, so it needs the library before it loads the extension. It frees
    # nothing at exit, and measures its stack by the addresses of variables.
    echo detect_leaks=1 >"$SANDBOX/penstock-engine.asan"
    # ASan must start before the server's other libraries: started from within one of their
    # constructors, it breaks a lock in gettext, and Debian's server hangs.
    "${CC:-gcc}" -shared -fPIC -fsanitize=address -Wl,-z,initfirst -o "$SANDBOX/first.so" -x c - <<<'int first;'
    server_user+=(env LD_PRELOAD="$("${CC:-gcc}" -print-file-name=libasan.so):$SANDBOX/first.so"
        ASAN_OPTIONS="detect_leaks=0:detect_stack_use_after_return=0:include_if_exists=$SANDBOX/%b.asan")
}

# Prints the reports in a folder of logs, and fails if there are any. A test may not notice one: the
# engine is restarted, and scans do without it meanwhile.
check_sanitizer_reports() {
    ! grep -rhE -A 40 "$SANITIZER_REPORT" "$1"
}
