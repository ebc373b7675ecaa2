# shellcheck shell=sh disable=SC2154 # run.sh sets top and here
# Completion, in interactive shells on a terminal.

# completes SHELL TYPED EXPECTED [TYPED EXPECTED]...
completes() {
    shell=$1
    shift
    : >typed
    : >expected
    while [ $# != 0 ]; do
        printf '%s\n' "$1" >>typed
        printf '%s\n' "$2" >>expected
        shift 2
    done
    python3 "$here/press_tab.py" "$shell" "$(dirname "$(find "$top/root" -name bash-completion)")" \
        <typed >got
    diff expected got
}

completes_from_the_tables() {
    touch unique-file
    completes "$1" \
        'down' 'download' \
        '--json doc' '--json doctor' \
        'job lo' 'job logs' \
        'help upl' 'help upload' \
        'run --memo' 'run --memory' \
        'read box --memo' 'read box --memo' \
        '--backend ch' '--backend channel' \
        'list --backend=di' 'list --backend=direct' \
        "--engine 'sudo -n docker' insp" "--engine 'sudo -n docker' inspect" \
        'run --copy-in uniq' 'run --copy-in unique-file' \
        'upload box uniq' 'upload box unique-file' \
        'download box uniq' 'download box uniq' \
        'exec box -- ls --time' 'exec box -- ls --time' \
        '--engine /no/engine rm x' '--engine /no/engine rm x'
}

bash_completes() {
    completes_from_the_tables bash
}

zsh_completes() {
    completes_from_the_tables zsh
}

shells_complete_sandbox_names() {
    start=sbx-test-$SBX_TEST_RUN-compl
    sandbox-cli create --name "${start}eted" --label "$LABEL"
    trap 'sandbox-cli rm "${start}eted"' EXIT
    for each in bash zsh; do
        completes $each "exec --timeout 5 $start" "exec --timeout 5 ${start}eted" \
            "rm other $start" "rm other ${start}eted" "read other $start" "read other $start"
    done
}
