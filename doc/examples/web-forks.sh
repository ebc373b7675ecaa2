#!/bin/sh
# Serves a web project in a sandbox, tries two edits in forks of it, and keeps the one that works.
#
#   SANDBOX_CLI_IMAGE=IMAGE_WITH_PYTHON3 sh web-forks.sh FOLDER
#
# FOLDER has an index.html that says "Helo". The sandboxes have no network, so the server is asked
# from inside. No container or image is left, however the script ends.
set -eu
project=$1
base=web-$(od -An -N4 -tx4 /dev/urandom | tr -d ' ')

trap 'sandbox-cli rm "$base" "$base-1" "$base-2"; sandbox-cli snapshot rm "$base"' EXIT
trap 'exit 130' INT TERM HUP

serve() {
    sandbox-cli job start "$1" --name web -- python3 -u -m http.server 8000 >/dev/null
    sandbox-cli job wait "$1" web --port 8000 --timeout 60 >/dev/null
}

front_page() {
    sandbox-cli exec "$1" -- python3 -c 'from urllib.request import urlopen
print(urlopen("http://127.0.0.1:8000/").read().decode().strip())'
}

sandbox-cli create --name "$base" >/dev/null
sandbox-cli upload "$base" "$project" . --gitignore
serve "$base"
echo "before: $(front_page "$base")"

image=$(sandbox-cli snapshot create "$base" "$base")
sandbox-cli create --name "$base-1" --image "$image" >/dev/null
sandbox-cli create --name "$base-2" --image "$image" >/dev/null
sandbox-cli edit "$base-1" index.html --old Helo --new Halo >/dev/null
sandbox-cli edit "$base-2" index.html --old Helo --new Hello >/dev/null

for fork in 1 2; do
    serve "$base-$fork"
    page=$(front_page "$base-$fork")
    echo "fork $fork: $page"
    case $page in *Hello*) sandbox-cli changes "$base-$fork" --to "$project" ;; esac
done
echo "original: $(front_page "$base")"
