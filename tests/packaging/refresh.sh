#!/bin/sh
# `make refresh`: gives the last node of the version script the functions that earlier nodes lack,
# and records the ABI. It shows what that breaks.
set -eu
# shellcheck source=tests/packaging/interface.sh
. "$SBX_TEST_SOURCE/tests/packaging/interface.sh"
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
cd "$top"

last=$(grep -n '^global:' "$version_script" | tail -n 1 | cut -d : -f 1)
head -n "$last" "$version_script" >earlier
declared_functions | sed 's/.*/    &;/' | grep -vxFf earlier >newest
tail -n +$((last + 1)) "$version_script" | grep -v '^    sbx_' >ending
cat earlier newest ending >"$version_script"

describe_abi "$SBX_TEST_SOURCE/include" >new.abi
abi_is_compatible "$SBX_TEST_SOURCE/include" ||
    echo "The changes above are now recorded. If the old ABI was released, raise the soname."
cp new.abi "$recorded_abi"
