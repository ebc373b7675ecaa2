#!/bin/sh
# Runs the examples of README.md and doc/*.md against the installed files.
# leg: docker auto debian
# shellcheck disable=SC2016 # the backquotes are fences
set -eu
here=$SBX_TEST_SOURCE/tests/docs
# shellcheck source=tests/support/checks.sh
. "$SBX_TEST_SOURCE/tests/support/checks.sh"

use_installed
INSTALLED=$(command -v sandbox-cli)
install -D "$here/sandbox-cli.sh" "$top/bin/sandbox-cli"
export INSTALLED PATH="$top/bin:$PATH" BOX="sbx-test-$SBX_TEST_RUN-docs"

remove_sandboxes() {
    sandbox-cli list --label "$LABEL" | cut -d ' ' -f 1 | xargs -r sandbox-cli rm
}

# shellcheck disable=SC2046 # lists of words
run_examples() {
    trap remove_sandboxes EXIT
    for file in "$1"/*; do
        case ${file##*/} in
        fragment-*) compile -fsyntax-only -Wno-unused -I"$here" "$file" ;;
        program-*)
            compile "$file" $(pkg-config --libs libsandbox-cli) -o program
            ./program
            ;;
        page.sh)
            if grep -qw box "$file" && ! grep -q -e '--name box' "$file"; then
                sandbox-cli create --name box
            fi
            [ ! -f "$here/before/${1##*/}.sh" ] || sh -e "$here/before/${1##*/}.sh"
            bash -ex -o pipefail "$file"
            ;;
        esac
    done
}

extract() {
    mkdir -p "$2"
    awk -v directory="$2" -f "$here/extract.awk" "$1"
}

a_broken_example_fails() {
    for example in 'sh\nfalse\ntrue' 'c\nsbx_no_such_function();' 'c\nint main(void) { return 1; }'; do
        printf '```%b\n```\n' "$example" >page.md
        rm -rf page
        extract page.md "$PWD/page"
        mkdir -p inner
        top=$PWD/inner check broken run_examples "$PWD/page" | grep '^not ok'
    done
}

# The engine refuses each verb that the rule does not name.
the_sudo_rule_allows_every_call() {
    trap remove_sandboxes EXIT
    export SANDBOX_CLI_IMAGE="$SBX_TEST_IMAGE_BUSYBOX"
    cat >allowed <<'END'
#!/bin/sh
case $1 in image | container) verb="$1 $2" ;; *) verb=$1 ;; esac
grep -qF "/usr/bin/docker $verb *" "$SBX_TEST_SOURCE/doc/engines.md" && exec docker "$@"
echo "$verb" >>"${0%/*}/refused"
exit 1
END
    chmod +x allowed
    export SANDBOX_CLI_ENGINE="$PWD/allowed"
    sandbox-cli doctor
    sandbox-cli create --name box
    docker pause "$BOX"
    sandbox-cli start box
    sandbox-cli snapshot create box "$BOX" || { cat refused && false; }
    sandbox-cli snapshot list
    sandbox-cli snapshot rm "$BOX"
    sandbox-cli rm box
    sandbox-cli gc
    [ ! -f refused ]
}

checks docs a_broken_example_fails the_sudo_rule_allows_every_call
for page in "$SBX_TEST_SOURCE/README.md" "$SBX_TEST_SOURCE"/doc/*.md; do
    title=$(basename "$page" .md)
    extract "$page" "$top/pages/$title"
    [ -z "$(ls "$top/pages/$title")" ] || check "docs::$title" run_examples "$top/pages/$title"
done
[ $failures = 0 ]
