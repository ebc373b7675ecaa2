# shellcheck shell=sh disable=SC2154 # run.sh sets here
# What earlier releases stored must keep opening. A new format gets a new file in stored/; the old
# files never change.

# holds PYTHON-EXPRESSION: of the JSON on stdin, which it knows as j.
holds() {
    python3 -c 'import json, sys; j = json.load(sys.stdin); assert eval(sys.argv[1]), j' "$1"
}

# stored_container NAME ENGINE-OPTION...: the engine alone makes it.
stored_container() {
    $SANDBOX_CLI_ENGINE run --detach --label "$LABEL" --label-file "$here/stored/labels-1" \
        --env-file "$here/stored/env-1" --network none --name "$@" "$SANDBOX_CLI_IMAGE" sleep 900
}

stored_labels() {
    sandbox-cli inspect "$box" | holds 'j["ours"] and not j["not_enforced"] and j["expires"]'
    sandbox-cli inspect "$box-bare" | holds 'j["managed"] and set(j["not_enforced"]) == {
        "memory", "swap", "cpus", "pids", "capabilities", "no-new-privileges"}'
    sandbox-cli --json create --reuse --name "$box" --label "$LABEL" --memory 1g --cpus 1 |
        holds 'j["labels"]["libsandbox-cli.instance"].startswith("0123456789abcdef")'
    $SANDBOX_CLI_ENGINE kill "$box-bare"
    $SANDBOX_CLI_ENGINE wait "$box-bare"
    sandbox-cli --json gc --dry-run --label "$LABEL" |
        holds '[c["gc_reason"] for c in j["removed"]] == ["orphaned"]'
    sandbox-cli --json exec "$box" -c "printf '%s\\n' \"\$STORED\"" |
        holds 'j["stdout"] == " two\nlines%\n"'
}

stored_job() {
    mkdir -p jobs/7
    (cd jobs/7 && sh "$here/stored/job-1.sh")
    sandbox-cli upload "$box" jobs /tmp/.sbx/jobs
    sandbox-cli --json job list "$box" | holds '[(
        job["id"], job["name"], job["command"], job["outcome"], job["exit_code"]) for job in j["jobs"]
    ] == [("7", "stored", "make all", "exited", 3)]'
    [ "$(sandbox-cli job logs "$box" stored)" = 23456789 ]
}

stored_upload() {
    mkdir uploads
    (cd uploads && sh "$here/stored/upload-1.sh")
    sandbox-cli upload "$box" uploads /tmp/.sbx/uploads
    sandbox-cli exec "$box" -c 'mkdir /tmp/tree && cd /tmp/tree && umask 022 &&
        echo old >same && echo new >edited && ln -s same link && touch excluded.o'
    sandbox-cli --json changes "$box" /tmp/tree |
        holds '[c["path"] for c in j["changes"]] == ["/tmp/tree/edited", "/tmp/tree/gone"]'
    (cd uploads && sh "$here/stored/upload-2.sh")
    sandbox-cli upload "$box" uploads /tmp/.sbx/uploads
    sandbox-cli --json changes "$box" /tmp/tree |
        holds '[c["path"] for c in j["changes"]] == ["/tmp/tree/edited"]'
    { sandbox-cli --json changes "$box" /tmp || :; } | holds 'j["error"]["code"] == "not_found"'
}

stored_snapshot_still_opens() {
    image=localhost/sandbox-cli-snapshot:sbx-test-$SBX_TEST_RUN-stored
    while read -r line; do set -- "$@" --change "$line"; done <"$here/stored/snapshot-1"
    touch file
    tar -c file | $SANDBOX_CLI_ENGINE import "$@" - "$image"
    trap '$SANDBOX_CLI_ENGINE rmi "$image"' EXIT
    sandbox-cli --json snapshot list | holds '[
        (s["source"], s["workdir"], len(s["left_out"])) for s in j["snapshots"]
        if s["image"] == "'"$image"'"] == [("stored", "/my work", 1)]'
}

stored_labels_and_records_still_open() {
    box=sbx-test-$SBX_TEST_RUN-stored
    trap '$SANDBOX_CLI_ENGINE rm --force "$box" "$box-bare"' EXIT
    hash=$(printf '%s\0' cpus 1 image "$SANDBOX_CLI_IMAGE" label "$LABEL" memory 1073741824 | sha256sum)
    stored_container "$box" --label "libsandbox-cli.fingerprint=1:${hash%% *}" \
        --label libsandbox-cli.mode=unmanaged --memory 1g --memory-swap 1g --cpus 1 \
        --pids-limit 512 --cap-drop ALL --security-opt no-new-privileges
    stored_container "$box-bare" --pids-limit -1
    stored_labels
    stored_job
    stored_upload
}
