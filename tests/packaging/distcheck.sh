#!/bin/sh
# distcheck.sh BUILD [CONFIGURE-ARGUMENT]...
# Runs `make distcheck` with no engine, no autotools and no network. It needs root, for unshare.
# Of the suites, it runs the two that depend on what the tarball holds and installs.
set -eu
build=$1
shift
missing=$(mktemp -d)
trap 'rm -rf "$missing"' EXIT
for tool in docker podman aclocal autoconf autoheader automake autoreconf libtoolize; do
    ln -s /bin/false "$missing/$tool"
done
# Whatever autotools must make again is made while they are still there.
make -s -C "$build" dist >/dev/null
unset SBX_TEST_REQUIRE SBX_TEST_USER SBX_TEST_DOWNLOAD
PATH=$missing:$PATH unshare --net make -s -j"$(nproc)" -C "$build" distcheck \
    LEGS='conformance packaging' DISTCHECK_CONFIGURE_FLAGS="--quiet $*"
