# shellcheck shell=sh
# For suites that are lists of shell functions. It makes $top, and removes it at the end.

top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
trap 'exit 130' INT TERM HUP
failures=0

configured() {
    sed -n "s/^$1 = //p" "$SBX_TEST_BUILD/Makefile"
}

# `! COMMAND` would not end a shell that has -e.
fails() {
    if "$@"; then return 1; fi
}

# check NAME COMMAND...
# Runs a command with -e in an empty directory, and prints a TAP line, with its trace if it fails.
check() {
    name=$1
    shift
    # Not as the condition of an `if`, which would turn -e off inside.
    set +e
    (
        set -ex
        cd "$(mktemp -d "$top/check.XXXXXX")"
        "$@"
    ) >"$top/log" 2>&1 </dev/null
    status=$?
    set -e
    [ $status = 0 ] || {
        tail -n 60 "$top/log" | sed 's/^/# /'
        printf 'not '
        failures=$((failures + 1))
    }
    echo "ok - $name"
}

# checks SUITE FUNCTION...
checks() {
    suite=$1
    shift
    for function; do
        check "$suite::$function" "$function"
    done
}

# staged TARGET ROOT: runs `make install` or `make uninstall`. The legs share one build tree.
staged() {
    flock "$SBX_TEST_BUILD" make -s -C "$SBX_TEST_BUILD" "$1" DESTDIR="$2" >"$top/make.log" 2>&1 ||
        { cat "$top/make.log" && false; }
}

# Installs the build below $top/root, and makes the shell and pkg-config use it. Sets libdir.
use_installed() {
    staged install "$top/root"
    pkgconfig=$(dirname "$(find "$top/root" -name libsandbox-cli.pc)")
    libdir=${pkgconfig%/*}
    PATH=$(dirname "$(find "$top/root" -type f -name sandbox-cli -path '*/bin/*')"):$PATH
    export PKG_CONFIG_PATH="$pkgconfig" PKG_CONFIG_SYSROOT_DIR="$top/root" LD_LIBRARY_PATH="$libdir"
    export PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1
}

# compile ARGUMENT...: as a strict user of the installed library would.
# shellcheck disable=SC2046 # lists of words
compile() {
    $(configured CC) -std=c99 -Wall -Wextra -Wpedantic -Werror $(configured SANITIZE_CFLAGS) \
        $(pkg-config --cflags libsandbox-cli) "$@"
}
