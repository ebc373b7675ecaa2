#!/bin/sh
# A new user's first steps, in a root that has only the packages, a compiler and Docker's client.
set -eux
cd /tmp
mkdir notes
echo 'one fish two fish' >notes/a.txt
example=/usr/share/doc/libsandbox-cli-dev/examples/count-words.c
for link in '' -static; do
    # shellcheck disable=SC2046 # lists of words
    cc $link $example $(pkg-config ${link:+--static} --cflags --libs libsandbox-cli) -o count-words
    SANDBOX_CLI_BACKEND=channel ./count-words notes "counts$link"
    grep '^ *2 fish$' "counts$link"
done
for backend in channel direct; do
    sandbox-cli --backend $backend run --copy-in notes --copy-out $backend \
        -c "wc -w <notes/a.txt >$backend"
    [ "$(cat $backend)" = 4 ]
done
sandbox-cli --json read no-such-sandbox-$$ file | grep '"sandbox_gone"'
