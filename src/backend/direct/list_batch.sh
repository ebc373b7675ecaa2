# shellcheck shell=dash
# Run by find. Arguments: "tree" if it enters directories or else "one", and then the paths.

exec 3>&1
depth=$1
shift
mark "batch $#"
gather described describe "$@"
[ "$depth" = tree ] || exit 0
for path; do
    is_real_directory "$path" || continue
    can_read "$path/." 2>/dev/null || [ ! -d "$path" ] || attempt "$path" can_read "$path/."
done
exit 0
