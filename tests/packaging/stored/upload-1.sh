# shellcheck shell=sh
# Writes the record of an upload to /tmp/tree into this directory.
hash=$(printf /tmp/tree | sha256sum | cut -c 1-64)
old=$(echo old | sha256sum | cut -c 1-64)
printf '%s\0' libsandbox-cli.upload.1 /tmp/tree 'x*.o' '' fedited "0644 $old 4" fgone "0644 $old 4" \
    llink same fsame "0644 $old 4" . '' >"1-$hash"
