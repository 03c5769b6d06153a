"""The process's one OpenVINO core: its errors made readable, and its threads, which do not survive a fork."""

import ctypes
import functools
import os
import re
from weakref import WeakSet

import openvino as ov

from yoloscope.errors import YoloscopeError

_SOURCE_LOCATION = re.compile(r"^(Exception from \S+|Check '.*' failed at \S+|\[ GENERAL_ERROR \])\s*")

_owners: WeakSet[object] = WeakSet()
_started = _orphaned = False


def core() -> ov.Core:
    refuse_if_forked()
    return shared_core()


@functools.cache
def shared_core() -> ov.Core:
    made = ov.Core()
    # Mapped weights would change under a running model when it is exported again, and Windows would lock their file.
    made.set_property({"ENABLE_MMAP": False})
    return made


def reason(error: BaseException) -> str:
    """An OpenVINO error's words, without its trail of C++ source locations."""
    lines = (_SOURCE_LOCATION.sub("", line.strip()) for line in str(error).splitlines())
    words = " ".join(line for line in lines if line) or type(error).__name__
    return words if len(words) <= 300 else words[:300] + "…"


def note_threads(owner: object) -> None:
    """`owner` keeps threads of OpenVINO's alive."""
    global _started
    _started = True
    _owners.add(owner)


def refuse_if_forked() -> None:
    """Raise in a forked child, where whatever needs OpenVINO's threads would wait for ever."""
    if _orphaned:
        raise YoloscopeError(
            "This process was forked from one that had already run a model, and OpenVINO does not survive that.",
            'Start the workers with multiprocessing.get_context("spawn"). A Model can be passed to them as it is.',
        )


def keep_for_ever(owner: object) -> None:
    """Never free an object, not even at exit. Its destructor would wait for a thread that is gone or stuck."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


def _after_fork() -> None:
    global _orphaned
    _orphaned = _started
    for owner in _owners:
        keep_for_ever(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
