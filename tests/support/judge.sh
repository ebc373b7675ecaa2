#!/bin/sh
# judge.sh LOG COMMAND...
# Runs a suite with its output in LOG, and prints "pass NAME", "skip NAME" or "fail NAME" for each of
# its tests. A suite names its tests in TAP lines; one that prints none is a single test. It has also
# failed if its status is not 0, or if a sanitizer reported on any of its processes.
set -eu
log=$1
shift
reports=$(mktemp -d /tmp/sbx-reports.XXXXXX)
trap 'rm -rf "$reports"' EXIT
trap 'exit 130' INT TERM HUP
chmod 1777 "$reports"

# A report's usual status of 1 looks like an error that a test expects.
options=abort_on_error=1:log_path=$reports/report
export ASAN_OPTIONS="$options" UBSAN_OPTIONS="$options:print_stacktrace=1" TSAN_OPTIONS="$options"
status=0
"$@" >"$log" 2>&1 </dev/null || status=$?
reported=$(ls "$reports")
[ -z "$reported" ] || cat "$reports"/* >>"$log"

awk -v status=$status -v reported="${reported:+1}" -v whole="$(basename "$log" .log)" \
    -v filtered="${SBX_TEST_FILTER:+1}" '
    /^1\.\.[0-9]/ { planned = 1 }
    /^(not )?ok / {
        verdict = /^not/ ? "fail" : /# SKIP/ ? "skip" : "pass"
        # Criterion lists the tests that a filter leaves out as disabled.
        if (filtered && /# SKIP (test|suite) was skipped/) next
        sub(/^(not )?ok [0-9]* *(- )?/, "")
        print verdict, $1
        count[verdict]++
    }
    END {
        named = count["pass"] + count["fail"] + count["skip"]
        if (reported) print "fail", whole ": a sanitizer reported"
        else if (status != 0 && !count["fail"]) print "fail", whole ": exit status " status
        else if (!named && !planned) print "pass", whole
        else if (!count["pass"] && !count["fail"] && planned && !filtered)
            print "fail", whole ": no test ran"
    }' "$log"
