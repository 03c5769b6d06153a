"""Runs a module in a process of its own, so that a driver's crash or hang costs one answer and not the application.

It is started as `python -m`, not through multiprocessing, which would run the user's script again on Windows and
macOS. Requests go through a pipe, so none shows in a process list. A message is one line of JSON; a picture's bytes
follow its line. The child ends when its parent's end of the pipe closes, however the parent died.
"""

import faulthandler
import json
import math
import os
import queue
import signal
import subprocess
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import IO, Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from yoloscope.errors import Cancelled, InputError, YoloscopeError
from yoloscope.system.process import POOL_LIMITS
from yoloscope.system.threads import BackgroundCall

Message = dict[str, Any]

START_SECONDS = 120.0
_WAKE_SECONDS = 0.1
_SPARE_SECONDS = 30.0
_STOPPED_CODES = (-signal.SIGTERM, -getattr(signal, "SIGHUP", signal.SIGTERM))
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class ChildFailure(YoloscopeError):
    """The child raised an error, crashed, or missed its deadline."""


class ChildStopped(ChildFailure):
    """Someone ended the child, as a service manager does, so its work is not at fault."""


class Child:
    """The parent's end. One thread at a time uses it."""

    def __init__(self, module: str, environment: Mapping[str, str] | None = None) -> None:
        self.step, self._step_seconds = "starting", START_SECONDS
        self._replies: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._last_words: deque[bytes] = deque(maxlen=1)
        # The child imports what this process does, and with -P nothing from the working folder besides.
        paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)  # noqa: PTH100
        try:
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**POOL_LIMITS, **os.environ, "PYTHONPATH": paths, **(environment or {})},
                creationflags=_NO_WINDOW,
            )
        except (OSError, TypeError) as error:
            raise ChildFailure(f"No child process could be started: {error}") from error
        assert process.stdin and process.stdout and process.stderr
        self._threads = [
            BackgroundCall("child", partial(_write_requests, process.stdin, self._requests)),
            BackgroundCall("child", partial(_read_replies, process.stdout, self._replies)),
            BackgroundCall("child", partial(_keep_last_words, process.stderr, self._last_words)),
        ]
        self._kill = weakref.finalize(self, _kill, process, self._requests)

    def ask(
        self,
        request: Message,
        picture: NDArray[np.uint8] | None = None,
        *,
        cancel: threading.Event | None = None,
        on_step: Callable[[str], None] = lambda step: None,
    ) -> Message:
        """The child's answer. It names each step that it begins, and how long that may take."""
        shape = None if picture is None else picture.shape
        self._requests.put(json.dumps({"request": request, "shape": shape}).encode() + b"\n")
        if picture is not None:
            self._requests.put(picture.tobytes())
        reply = self._next_reply(cancel)
        while "step" in reply:
            self.step, self._step_seconds = reply["step"], reply["seconds"]
            on_step(self.step)
            reply = self._next_reply(cancel)
        if "error" in reply:
            raise (InputError if reply["bad_input"] else ChildFailure)(*reply["error"])
        return reply["answer"]

    def _next_reply(self, cancel: threading.Event | None) -> Message:
        # Waits are counted rather than timed, so that a machine's sleep is not taken for a hang.
        for _ in range(math.ceil(self._step_seconds / _WAKE_SECONDS)):
            if cancel and cancel.is_set():
                raise Cancelled
            with suppress(queue.Empty):
                return self._replies.get(timeout=_WAKE_SECONDS) or self._raise_death()
        raise ChildFailure(f"It hung while {self.step}: no answer in {self._step_seconds:.0f} s.")

    def _raise_death(self) -> NoReturn:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.close()
        code = self._process.returncode
        if code == -signal.SIGINT:  # Ctrl-C reaches the whole process group
            raise Cancelled
        if code in _STOPPED_CODES:
            raise ChildStopped(f"It was stopped from outside while {self.step}.")
        how = f"exit code {code:#x}" if code and code > 255 else f"exit code {code}"
        with suppress(ValueError, TypeError):
            how = signal.Signals(-code).name
        words = b"".join(self._last_words).decode(errors="replace").strip()
        raise ChildFailure(f"It crashed while {self.step} ({how}){': ' + words if words else '.'}")

    def close(self) -> None:
        self._kill()
        for thread in self._threads:
            thread.join(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _kill(process: "subprocess.Popen[bytes]", requests: queue.SimpleQueue[bytes | None]) -> None:
    requests.put(None)
    process.kill()
    with suppress(subprocess.TimeoutExpired):  # a process stuck inside a kernel driver cannot be killed
        process.wait(5)


def _write_requests(pipe: IO[bytes], requests: queue.SimpleQueue[bytes | None]) -> None:
    with suppress(OSError), pipe:
        for data in iter(requests.get, None):
            pipe.write(data)
            pipe.flush()


def _read_replies(pipe: IO[bytes], replies: queue.SimpleQueue[Message | None]) -> None:
    with pipe:
        for line in pipe:
            with suppress(ValueError):  # a library may have printed while it was imported
                reply = json.loads(line)
                if isinstance(reply, dict):
                    replies.put(reply)
    replies.put(None)


def _keep_last_words(pipe: IO[bytes], words: deque[bytes]) -> None:
    with pipe:
        words.extend(line for line in iter(lambda: pipe.readline(300), b"") if line.strip())


class Parent:
    """The child's end."""

    def __init__(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        # Drivers print, so the pipes move to private descriptors. On Windows a read that waits on the standard
        # input would also block the loading of libraries.
        incoming, self._outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._requests: queue.SimpleQueue[tuple[Message, NDArray[np.uint8] | None]] = queue.SimpleQueue()
        BackgroundCall("parent", partial(self._listen, incoming))

    def _listen(self, pipe: IO[bytes]) -> None:
        try:
            for message in map(json.loads, pipe):
                shape = message["shape"]
                picture = shape and np.frombuffer(pipe.read(math.prod(shape)), np.uint8).reshape(shape)
                self._requests.put((message["request"], picture))
        finally:
            os._exit(0)

    def _send(self, message: Message) -> None:
        self._outgoing.write(b"\n" + json.dumps(message).encode() + b"\n")
        self._outgoing.flush()

    def step(self, name: str, seconds: float) -> None:
        """Begin a step, such as "compiling", that counts as hung after this long."""
        # This timer needs no Python, so it also ends an orphan whose driver hangs while holding the interpreter.
        faulthandler.dump_traceback_later(seconds * 2 + _SPARE_SECONDS, exit=True)
        self._send({"step": name, "seconds": seconds})

    def serve(self, answer: Callable[[Message, NDArray[np.uint8] | None], Message], idle_seconds: float) -> NoReturn:
        """Answer requests until none comes for a while."""
        try:
            while True:
                request = self._requests.get(timeout=idle_seconds)
                try:
                    self._send({"answer": answer(*request)})
                except YoloscopeError as error:
                    self._send({"error": [error.cause, error.remedy], "bad_input": isinstance(error, InputError)})
                except Exception as error:
                    self._send({"error": [f"{type(error).__name__}: {error}"[:400]], "bad_input": False})
                faulthandler.cancel_dump_traceback_later()
        finally:
            os._exit(0)  # some drivers abort or hang while they unload
