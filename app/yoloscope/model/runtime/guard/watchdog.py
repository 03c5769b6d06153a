"""Gives up on a call into a driver that does not return."""

import math
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from yoloscope.model.runtime.engine import DeviceError

_WAKE_SECONDS = 0.2

Answer = TypeVar("Answer")


def within(seconds: float, device: str, work: Callable[[], Answer]) -> Answer:
    """Nothing can interrupt a driver, so the work runs on a thread that can be left behind."""
    outcome: queue.SimpleQueue[tuple[Answer] | BaseException] = queue.SimpleQueue()

    def run() -> None:
        try:
            outcome.put((work(),))
        except BaseException as error:  # it is raised again on the caller's thread
            outcome.put(error)

    threading.Thread(target=run, name="yoloscope-device", daemon=True).start()
    # Waits are counted rather than timed, so that a machine's sleep is not taken for a hang.
    for _ in range(math.ceil(seconds / _WAKE_SECONDS)):
        with suppress(queue.Empty):
            done = outcome.get(timeout=_WAKE_SECONDS)
            if isinstance(done, BaseException):
                raise done
            return done[0]
    raise DeviceError(f"{device} hangs: it has not answered for {seconds:.0f} s.", "Try --device CPU.")
