"""Gives freed memory back to the system during a long run."""

import ctypes
import sys
import time

TRIM_SECONDS = 10.0


class Heap:
    """glibc keeps the holes that frames, encoders and old models leave: about 1 MB more a minute in the window."""

    def __init__(self) -> None:
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
        self._trimmed_at = time.monotonic()

    def trim_if_due(self) -> None:
        if self._trim and time.monotonic() - self._trimmed_at >= TRIM_SECONDS:
            self._trim(0)
            self._trimmed_at = time.monotonic()
