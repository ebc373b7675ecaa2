# shellcheck shell=dash
# What list.sh and list_batch.sh share.

# Sends an "entry" and a "link" record for each path. %N saves a readlink for each symlink.
describe() {
    local format
    format=$(mark 'entry %f %s %Y' && printf %%n && mark link && printf %%N) || exit
    QUOTING_STYLE=literal stat -c "$format" "$@" >&3
}

# gather NAME COMMAND...: runs it, and then sends its status and its complaints as one record.
gather() {
    local name="$1" complaints
    shift
    complaints=$("$@" 2>&1 >&3)
    mark "$name $?"
    printf %s "$complaints"
}
