"""The progress of pulls and transfers."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

from ._calls import c_callback, current
from ._native import readable

OnProgress = Callable[[str, int, int], object]
"""Takes a line from the engine or a path, the bytes done, and their total (0 if unknown)."""


@c_callback(None, ctypes.py_object, ctypes.c_char_p, ctypes.c_uint64, ctypes.c_uint64)
def report_progress(function: OnProgress, text: bytes, done: int, total: int) -> None:
    current().call_back(lambda line: function(line, done, total), readable(text))
