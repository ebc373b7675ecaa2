# shellcheck shell=dash
# Request: the path, and then words for the flags. $1 is the script for a batch of entries.
# shellcheck disable=SC2154 # script.sh sets request and text

has() {
    case " ${request#* } " in *" $1 "*) return 0 ;; esac
    return 1
}

walk() {
    local batch="$1"
    set -- . -mindepth 1
    has recursive || set -- "$@" -maxdepth 1
    if has no-hidden; then
        set -- "$@" -name '.*' -prune -o
    elif has no-git; then
        set -- "$@" -name .git -prune -o
    fi
    set -- "$@" -exec /bin/sh -c "$batch" sh "$depth" '{}' +
    [ "$PWD" != / ] || set -- "$@" '(' -path ./proc -o -path ./sys -o -path ./dev ')' -prune
    gather walked find "$@"
}

list() {
    local follow=
    has follow && follow=-L
    attempt . describe $follow "$root" || return
    has children || has recursive || return
    is_real_directory "$root" || { has follow && [ -d "$root" ]; } || return
    attempt . can_read "$root/." || return
    cd -P "$root" || exit
    depth=one
    has recursive && depth=tree
    walk "$1"
}

begin find stat
end_with_stdin
unescape "${request%% *}"
root=$text
list "$1"
finish
