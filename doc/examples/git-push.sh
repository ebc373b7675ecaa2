#!/bin/sh
# Clones a repository into a sandbox, changes it, shows the diff and pushes it to a branch.
#
#   sandbox=$(sandbox-cli create --image IMAGE-WITH-GIT --network bridge)
#   GIT_TOKEN=... sh git-push.sh "$sandbox" https://HOST/REPOSITORY.git BRANCH 'sed -i s/a/b/ file'
#
# The token is in no argv, no file and no output, and only the clone and the push have it. That
# stops accidents. It does not stop hostile code in the same sandbox, which can wait for the push:
# for such code, download the diff and push it from another sandbox.
# shellcheck disable=SC2016 # the sandbox's shell expands these
set -eu
sandbox=$1 url=$2 branch=$3 change=$4
: "${GIT_TOKEN:?}"

git_with_token() {
    sandbox-cli exec "$sandbox" --secret-env GIT_TOKEN --env GIT_TERMINAL_PROMPT=0 -- git \
        -c credential.helper='!f() { echo username=token; echo "password=$GIT_TOKEN"; }; f' "$@"
}

git_with_token clone --quiet -- "$url" repository
sandbox-cli exec "$sandbox" --workdir repository -c "$change"
sandbox-cli exec "$sandbox" --workdir repository --env "MESSAGE=Run $change" -c '
    git add --all && git --no-pager diff --cached &&
    git -c user.name=Sandbox -c user.email=sandbox@localhost commit --quiet -m "$MESSAGE"'
git_with_token -C repository push origin "HEAD:refs/heads/$branch"
