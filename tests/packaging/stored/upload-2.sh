# shellcheck shell=sh
# Writes the record of an upload to /tmp/tree into this directory, and a void one for /tmp.
hash=$(printf /tmp/tree | sha256sum | cut -c 1-64)
old=$(echo old | sha256sum | cut -c 1-64)
printf '%s\0' libsandbox-cli.upload.2 /tmp/tree u0123456789abcdef '' 'x*.o' '' fedited "0644 $old 4" \
    llink same fsame "0644 $old 4" s1700000000000 '' . '' >"1-$hash"
hash=$(printf /tmp | sha256sum | cut -c 1-64)
: >"1-$hash"
