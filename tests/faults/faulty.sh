#!/bin/sh
# The body of a scripted engine that has the fault $fault whenever its verb is $at, and then makes
# the file $hit. While the file $spared exists, it has none.
# shellcheck disable=SC2154 # set by the script that includes this one
if [ "$verb" != "$at" ] || [ -e "$spared" ]; then
    real "$@"
    exit
fi
: >"$hit"

# cut_off BYTES SIGNAL ARGUMENT...: passes on so much of stdout, unbuffered, and then signals us.
cut_off() {
    bytes=$1 signal=$2
    shift 2
    trap 'exit 0' USR1
    exec 3<&0
    real "$@" <&3 | {
        dd bs=1 count="$bytes" 2>/dev/null
        kill "-$signal" $$
        # Podman's export would wait for ever, with the container locked.
        [ "$verb" != export ] || cat >/dev/null
    } &
    wait
}

warn() {
    echo 'WARNING: Error parsing config file: is a directory' >&2
    echo 'time="2026-01-02T03:04:05Z" level=warning msg="Using cgroups-v1 is deprecated"' >&2
}

garbage() {
    printf '\377\376\001[{"Id":\033[0m\000\036 end 0\n}]\n'
}

case $fault in
hangs) exec sleep 600 ;;
floods_for_ever) while printf '%065535d\n' 0 >&2; do sleep 0.02; done ;;
is_killed) kill -KILL $$ ;;
is_killed_midway) cut_off 40 KILL "$@" ;;
is_cut_early) cut_off 40 USR1 "$@" ;;
is_cut_late) cut_off 3000 USR1 "$@" ;;
does_nothing) exit 0 ;;
prints_only_garbage) garbage ;;
prints_garbage_first) garbage && real "$@" ;;
floods_first) printf '%04000000d\n' 0 >&2 && real "$@" ;;
warns) trap warn EXIT && warn && real "$@" ;;
esac
