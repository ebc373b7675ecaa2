# shellcheck shell=dash
# Request: "tree" or "one", and then the paths.
# shellcheck disable=SC2154 # script.sh sets request and text

remove() {
    if ! is_real_directory "$1"; then
        rm "$1"
    elif [ "$depth" = one ]; then
        rmdir "$1"
    elif ! rmdir "$1" 2>/dev/null; then
        # The names are the sign of progress. Busybox says nothing of a directory it cannot open.
        rm -rfv "$1" >&3 || refuse 'Permission denied'
    fi
}

begin rm rmdir
end_with_stdin
# shellcheck disable=SC2086
set -- $request
depth=$1
shift
for field; do
    unescape "$field"
    mark progress
    attempt "$text" remove "$text"
done
finish
