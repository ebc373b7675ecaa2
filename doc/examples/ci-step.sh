#!/bin/sh
# A CI step that runs a checkout's untrusted tests with no network, and keeps what they report.
#
#   SANDBOX_CLI_IMAGE=IMAGE sh ci-step.sh 'make check >reports/check.txt'
#
# The tests work on a copy, without .git and ignored files. reports/ comes back even if they fail.
# The status is theirs; 124 after TIMEOUT seconds; 125 if the sandbox itself failed. If the CI
# system kills the step, the container is removed all the same.
exec sandbox-cli run --memory 1g --timeout "${TIMEOUT:-600}" \
    --copy-in . --gitignore --copy-out reports -c "mkdir -p reports && { $1
}"
