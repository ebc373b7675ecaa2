"""Ends the monitors that the other packages leave on the benchmark's own Podman.

The conmon of an exec through the API stays for five minutes, and then starts podman. Hundreds of
those would slow a later row, and bring the storage back after it has been removed.
"""

import contextlib
import os
import signal
from pathlib import Path


def end_idle():
    """Call it only while no exec through the API is under way."""
    storage = os.fsencode(os.environ.get("SBX_TEST_STORAGE", ""))
    if not storage:
        return
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            words = (entry / "cmdline").read_bytes().split(b"\0")
            if words[0].endswith(b"conmon") and b"--exit-delay" in words and storage in words:
                os.kill(int(entry.name), signal.SIGKILL)
