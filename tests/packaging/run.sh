#!/bin/sh
# What `make install` gives: without an engine its symbols, headers, manual and completion; with
# one, the names that completion offers and the stored formats.
# leg: none
# leg: docker
# packages: abigail-tools g++ man-db python3 zsh
set -eu
here=$SBX_TEST_SOURCE/tests/packaging
# shellcheck source=tests/support/checks.sh
. "$SBX_TEST_SOURCE/tests/support/checks.sh"
# shellcheck source=tests/packaging/completion.sh
. "$here/completion.sh"

# given TOOL FUNCTION...
given() {
    tool=$1
    shift
    if command -v "$tool" >/dev/null; then
        checks packaging "$@"
    else
        printf "ok - packaging::%s # SKIP there is no $tool\n" "$@"
    fi
}

use_installed
if [ -n "${SANDBOX_CLI_ENGINE:-}" ]; then
    # shellcheck source=tests/packaging/formats.sh
    . "$here/formats.sh"
    checks packaging stored_labels_and_records_still_open stored_snapshot_still_opens
    given zsh shells_complete_sandbox_names
else
    # shellcheck source=tests/packaging/installed.sh
    . "$here/installed.sh"
    checks packaging version_script_lists_the_headers_functions uninstall_leaves_no_file \
        spec_has_the_version
    [ ! -f "$libdir/libsandbox-cli.so" ] ||
        checks packaging shared_library_exports_only_the_version_script
    [ ! -f "$libdir/libsandbox-cli.a" ] || checks packaging static_library_hides_internal_names
    [ ! -e "$SBX_TEST_SOURCE/.git" ] || given git tarball_has_every_file
    given c++ headers_compile_as_c99_and_cxx
    given man manual_has_every_function manual_has_every_verb_and_option manual_renders_quietly
    [ "$(getconf LONG_BIT)" != 64 ] || given abidiff abi_is_as_recorded abi_check_sees_breaks
    given bash bash_completes
    given zsh zsh_completes
fi
[ $failures = 0 ]
