"""Process-wide settings that a program may make, and a library may not."""

import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from types import FrameType

INTERRUPTED = 130
POOL_LIMITS = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
"""The stages already run side by side on small arrays. These pools' idle threads would spin on OpenVINO's cores."""

_LAST_SECONDS = 2.0
_HANG_UP = getattr(signal, "SIGHUP", None)
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, _HANG_UP, getattr(signal, "SIGBREAK", None))


def tune_process(*, converts_models: bool = False) -> None:
    """Call it before NumPy, OpenCV or OpenVINO is imported."""
    for pool, limit in POOL_LIMITS.items():
        os.environ.setdefault(pool, limit)
    # A frame changes threads several times, and Python's usual 5 ms could be spent waiting at each.
    sys.setswitchinterval(0.001)
    if not converts_models and "openvino" not in sys.modules:
        # OpenVINO imports its model converter if it can, which takes half of its import time.
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]


def prepare_streams() -> None:
    """A console that is absent, as under pythonw, or that lacks a label's letters, must not end the run."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def discard_writes(descriptor: int) -> None:
    """For a pipe or terminal that has gone away."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


@contextmanager
def stopping_with(stop: Callable[[], object]) -> Iterator[None]:
    """Calls `stop` on Ctrl-C, Ctrl-Break, SIGTERM or the loss of the terminal, unless `nohup` forbids the last."""
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def handle(number: int, frame: object) -> None:
        if number == _HANG_UP:
            # The kernel and the shell each send it, and the second may interrupt this very handler.
            if signal.signal(number, signal.SIG_IGN) == signal.SIG_IGN:
                return
            for descriptor in terminals:
                discard_writes(descriptor)
        stop()

    def is_wanted(number: int) -> bool:
        return number != _HANG_UP or signal.getsignal(number) != signal.SIG_IGN

    before = {number: signal.signal(number, handle) for number in _STOP_SIGNALS if number and is_wanted(number)}
    try:
        yield
    finally:
        for number, handler in before.items():
            if is_wanted(number):
                signal.signal(number, handler)


@contextmanager
def reloading_with(reload: Callable[[], object]) -> Iterator[None]:
    """Call `reload` on SIGHUP. One that comes because the terminal has gone goes to the handler from before."""
    if _HANG_UP is None:
        yield
        return
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def handle(number: int, frame: FrameType | None) -> None:
        if all(map(os.isatty, terminals)):
            reload()
        elif callable(before):
            before(number, frame)

    before = signal.getsignal(_HANG_UP)
    signal.signal(_HANG_UP, handle)
    try:
        yield
    finally:
        if signal.getsignal(_HANG_UP) is handle:
            signal.signal(_HANG_UP, before)


@contextmanager
def stopping_gently(stop: Callable[[], object], abandon: Callable[[], object]) -> Iterator[threading.Event]:
    """The first signal sets the event and calls `stop`. Soon after a second, the process exits whatever it is in.

    `stop` gets a thread of its own, since the signal may have interrupted the holder of a lock that it needs.
    """
    interrupted, signals = threading.Event(), count()

    def leave() -> None:
        abandon()
        os._exit(INTERRUPTED)

    def handle() -> None:
        is_first = next(signals) == 0
        if is_first:
            interrupted.set()
        thread = threading.Thread(target=stop) if is_first else threading.Timer(_LAST_SECONDS, leave)
        thread.name, thread.daemon = "yoloscope-stop", True
        thread.start()

    with stopping_with(handle):
        yield interrupted
