"""Gives freed memory back to the system during a long run."""

import ctypes
import gc
import math
import sys
import time

TRIM_SECONDS = 10.0
_ENDING_SECONDS = 3.0
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
_trimmed_at = time.monotonic()
_collect_at = math.inf


def collect_soon() -> None:
    """Have `trim_if_due` free cycles, once the threads that are now stopping have ended.

    A camera that was removed is one, and holds pictures. Python's own full collection may be days away.
    """
    global _collect_at
    _collect_at = time.monotonic() + _ENDING_SECONDS


def trim_if_due() -> None:
    """glibc keeps the holes that frames, encoders and old models leave: about 1 MB more a minute. Any thread."""
    global _trimmed_at, _collect_at
    if time.monotonic() >= _collect_at:
        _collect_at = math.inf
        gc.collect()
    if _trim and time.monotonic() - _trimmed_at >= TRIM_SECONDS:
        _trimmed_at = time.monotonic()
        _trim(0)


def limit_fragmentation() -> None:
    """For a process whose threads come and go for months. Call it before any of them starts.

    glibc gives threads up to eight arenas a core, and trimming does not reach the free memory at their ends. It also
    learns to put whole pictures in the heap, where small, lasting blocks then settle between them.
    """
    if _trim:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 2)
        mallopt(_M_MMAP_THRESHOLD, 2**20)
        mallopt(_M_TRIM_THRESHOLD, 2**24)  # It would otherwise stay at 128 kB.
