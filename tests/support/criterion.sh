#!/bin/sh
# criterion.sh PROGRAM [ARGUMENT]...
# Runs a Criterion program and then prints its TAP. That goes through a file because, with TAP on
# stdout, Criterion drops the tests' stderr, and with it UBSan's reports.
tap=$(mktemp) || exit
trap 'rm -f "$tap"' EXIT
trap 'exit 130' INT TERM HUP
status=0
"$@" -j1 --color=never --tap="$tap" || status=$?
# Only the verdicts: the messages have been printed already.
echo
grep -aE '^((not )?ok |1\.\.)' "$tap" || status=1
exit $status
