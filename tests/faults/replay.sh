#!/bin/sh
# The body of a scripted engine that records the real one's answers for one container, and once the
# file "replay" exists gives them for any. A container is then a file in made/, which `rm` empties.
# $ready is what PID 1 says when it has started.
# shellcheck disable=SC2154 # set by the script that includes this one
for last; do
    case $last in *libsandbox-cli.instance=*) instance=${last##*=} ;; esac
done

if [ ! -e replay ]; then
    [ "$verb" != create ] || echo "$instance" >recorded.instance
    case $verb in
    version | info | image | create | container)
        real "$@" >"answer.$$" && cat "answer.$$" && mv "answer.$$" "recorded.$verb"
        ;;
    *) real "$@" ;;
    esac
    exit
fi

# An instance has 32 digits, and an id has 64.
case $verb in
version | info | image) exec cat "recorded.$verb" ;;
create)
    echo "$instance" >"made/$instance$instance"
    echo "$instance$instance"
    ;;
cp) exec cat >/dev/null ;;
start | exec)
    echo "$ready" >&2
    exec cat >/dev/null
    ;;
container)
    read -r instance <"made/$last" || { echo 'Error: no such container' >&2 && exit 1; }
    read -r old_id <recorded.create
    read -r old_instance <recorded.instance
    exec sed "s/$old_id/$last/g; s/$old_instance/$instance/g" recorded.container
    ;;
ps) [ ! -s "made/$instance$instance" ] || echo "$instance$instance" ;;
rm) : >"made/$last" && echo "$last" ;;
*) exit 1 ;;
esac
