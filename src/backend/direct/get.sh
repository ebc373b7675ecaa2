# shellcheck shell=dash
# Request: the paths. $1 is the script for a batch of them.

begin cat stat tar xargs
end_with_stdin
# shellcheck disable=SC2086,SC2154 # script.sh sets request, whose fields are split here
printf '%b\0' $request | xargs -0 -n 256 /bin/sh -c "$1" sh && finish
