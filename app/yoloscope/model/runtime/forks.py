"""OpenVINO's threads do not survive a fork. Whatever needs them in the child would wait for ever, so it is refused."""

import ctypes
import os
from weakref import WeakSet

from yoloscope.errors import YoloscopeError

_owners: WeakSet[object] = WeakSet()
_started = _orphaned = False


def note_threads(owner: object) -> None:
    """`owner` keeps threads of OpenVINO's alive."""
    global _started
    _started = True
    _owners.add(owner)


def refuse_if_forked() -> None:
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
