#!/bin/sh
# Injected faults: a seeded sample, or all of them if SBX_TEST_SOAK is set. See doc/faults.md.
# leg: docker channel
# leg: docker direct
# leg: podman channel
# leg: podman direct
exec sh "$SBX_TEST_SOURCE/tests/support/criterion.sh" "$SBX_TEST_BUILD/tests/injection-tests"
