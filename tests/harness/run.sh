#!/bin/sh
# Checks that the runner can fail, in each case in which Criterion alone would exit 0.
# leg: none
set -eu
log=$(mktemp)
trap 'rm -f "$log"' EXIT

judge() {
    sh "$SBX_TEST_SOURCE/tests/support/judge.sh" "$log" "$@"
}

# expect NAME FIRST-WORD-OF-THE-LAST-VERDICT TEXT-IN-THE-LOG COMMAND...
expect() {
    name=$1 verdict=$2 text=$3
    shift 3
    if "$@" | tail -n 1 | grep -q "^$verdict " && grep -q "$text" "$log"; then
        echo "ok - harness::$name"
    else
        echo "not ok - harness::$name"
        sed 's/^/# /' "$log"
    fi
}

program=$SBX_TEST_BUILD/tests/faults-tests
whole() {
    judge sh "$SBX_TEST_SOURCE/tests/support/criterion.sh" "$program" --filter "faults/$1"
}
only() {
    SBX_TEST_FILTER=$1 whole "$1"
}
required() {
    SBX_TEST_REQUIRE=1 only "$1"
}
hidden_status() {
    # shellcheck disable=SC2016 # expanded by the inner shell
    judge sh -c '"$0" --filter faults/overflow >/dev/null 2>&1; true' "$program"
}

expect passes_a_sound_test pass 'faults::none' only none
expect fails_an_assertion fail 'not ok' only assertion
expect fails_a_crash fail 'not ok' only crash
expect fails_when_no_test_matches fail 'test was skipped' whole nothing
expect fails_when_all_tests_skip fail 'on purpose' whole skip
expect fails_without_a_required_engine fail 'SBX_TEST_ENGINE is not set' required missing_engine
expect fails_a_script_by_its_status fail 'ok - first' judge sh -c 'echo ok - first; exit 1'

if grep -q '^SANITIZE_CFLAGS = .*address,undefined' "$SBX_TEST_BUILD/Makefile"; then
    expect fails_a_leak fail 'LeakSanitizer' only leak
    expect fails_an_overflow fail 'heap-buffer-overflow' only overflow
    expect fails_undefined_behaviour fail 'signed integer overflow' only undefined
    expect fails_a_report_whose_status_is_ignored fail 'heap-buffer-overflow' hidden_status
else
    echo "ok - harness::fails_on_sanitizer_reports # SKIP configure with --enable-sanitize"
fi
