# shellcheck shell=dash
# What the scripts for files share; it stands in front of each. script.h describes the protocol.

set -f

# The token is exported without its first byte, so that no /proc/PID/environ holds a mark.
mark() {
    printf '\036%s %s\n' "$SBX_TOKEN" "$1"
}

# fail PATH TEXT: TEXT is a tool's complaint, which the host turns into a code.
fail() {
    mark fail
    printf '%s\0%s' "$1" "$2"
}

# begin TOOL...: stores the request's fields in $request. One that came cut is never acted on.
begin() {
    local length tool
    export LC_ALL=C PATH="${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin" SBX_TOKEN
    unset CDPATH POSIXLY_CORRECT
    read -r SBX_TOKEN length || exit
    for tool in head "$@"; do
        command -v "$tool" >/dev/null && continue
        mark "missing $tool"
        exit
    done
    request=$(head -n 1)
    [ "${#request}" = "$length" ] || exit
    exec 3>&1
    mark start
}

# unescape FIELD: stores its bytes in $text.
unescape() {
    text=$1
    case $text in *\\*)
        text=$(printf '%b.' "$text") || exit
        text=${text%.}
        ;;
    esac
}

# Engines leave a command running when their client dies, but they do close its stdin.
end_with_stdin() {
    exec 4<&0 </dev/null
    {
        read -r _ <&4
        kill -TERM -$$
    } >/dev/null 2>&1 3>&- &
    watcher=$!
}

# The end of a script that called end_with_stdin. A child that is not waited for may stay a zombie.
finish() {
    kill -KILL "$watcher"
    wait "$watcher" 2>/dev/null
    mark end
}

exists() {
    [ -e "$1" ] || [ -L "$1" ]
}

is_real_directory() {
    [ -d "$1" ] && [ ! -L "$1" ]
}

# Busybox's `test -r` says yes to root without trying, and root has no capabilities here.
can_read() {
    true <"$1"
}

# attempt PATH COMMAND...: runs it in a subshell, and reports PATH as failed if it fails.
attempt() {
    local path="$1" complaint
    shift
    complaint=$("$@" 2>&1) && return
    fail "$path" "$complaint"
    return 1
}

# refuse TEXT: ends an attempt.
refuse() {
    printf '%s\n' "$1" >&2
    exit 1
}

# Fails unless the path is a regular file or is missing. Opening a FIFO or a device could hang.
refuse_other_types() {
    [ ! -d "$1" ] || refuse 'Is a directory'
    [ -f "$1" ] || [ ! -e "$1" ] || refuse 'Not a regular file'
}
