"""Downloads a file into a nameless temporary one, and checks it."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

from yoloscope.catalog import store
from yoloscope.catalog.transfer import DownloadError, chunks, host_of
from yoloscope.errors import Notice, Notify, YoloscopeError, ignore
from yoloscope.system.shell import is_on
from yoloscope.system.threads import BackgroundCall

MAX_BYTES = 4 * 1024**3
_NOT_A_MODEL = re.compile(rb"\s*<(!doctype html|html)|version https://git-lfs", re.IGNORECASE)


@dataclass(frozen=True)
class Progress:
    name: str
    license: str
    done_bytes: int
    total_bytes: int | None
    """None where neither the catalog nor the server says."""


@dataclass(frozen=True)
class Listener:
    """Whoever asked for a download: what they hear of it, how they stop it, and whether it must outlast this run."""

    notify: Notify = ignore
    progress: Callable[[Progress], None] | None = None
    cancel: threading.Event | None = None
    must_keep: bool = True


@dataclass(frozen=True)
class DownloadedFile:
    file: IO[bytes]
    sha256: str
    bytes: int


def is_offline() -> bool:
    return is_on("YOLOSCOPE_OFFLINE")


def refuse_if_offline(name: str) -> None:
    if is_offline():
        raise YoloscopeError(
            f"{name} is not in the cache, and YOLOSCOPE_OFFLINE forbids downloads.",
            f"Unset it and run `yoloscope models get {name}`, or choose a model file (--model).",
        )


def make_room(listener: Listener) -> None:
    """Settle where the next download goes: into the cache, or failing that a temporary folder."""
    try:
        store.check_writable()
    except YoloscopeError as error:
        if listener.must_keep:
            raise
        store.use_spare()
        kept = "The model is kept only until this run ends. To keep it, set YOLOSCOPE_HOME to another folder."
        listener.notify(Notice(f"{error.cause}\n{kept}", "warning"))


def size_text(size_bytes: int | None) -> str:
    if size_bytes is None:
        return "size unknown"
    return f"{size_bytes / 1e6:.1f} MB" if size_bytes < 1e8 else f"{size_bytes / 1e6:.0f} MB"


@contextmanager
def download(
    url: str, start: Progress, listener: Listener, headers: Mapping[str, str] = {}
) -> Iterator[DownloadedFile]:
    """Yield the whole body, reporting progress onwards from `start`.

    The system deletes the temporary file when it is closed, so even a killed process leaves no partial download.
    """
    with store.writing_to_cache(), store.nameless_file() as file:
        digest, latest, report = hashlib.sha256(), start, listener.progress or (lambda progress: None)

        def receive() -> None:
            """After a cancel the file is closed, so the next write ends this."""
            nonlocal latest
            for chunk, length in chunks(url, headers):
                if max(file.tell(), length or 0) > MAX_BYTES:
                    raise DownloadError(f"{start.name} is larger than the limit of {MAX_BYTES >> 30} GB.")
                file.write(chunk)
                digest.update(chunk)
                latest = _advanced(start, file.tell(), length)

        # Neither a name look-up nor a socket read can be interrupted, so they get a thread that can be left behind.
        BackgroundCall("download", receive).wait(listener.cancel, lambda: None if latest is start else report(latest))
        size = file.tell()
        file.seek(0)
        if _NOT_A_MODEL.match(file.read(256)):
            raise DownloadError(
                f"{host_of(url)} sent a web page or a Git LFS pointer in place of {start.name}.",
                "If this network has a sign-in page, sign in and try again.",
            )
        report(_advanced(start, size, size))
        yield DownloadedFile(file, digest.hexdigest(), size)


def _advanced(start: Progress, done_bytes: int, length: int | None) -> Progress:
    total_bytes = max(start.total_bytes or 0, start.done_bytes + length) if length else start.total_bytes
    return replace(start, done_bytes=start.done_bytes + done_bytes, total_bytes=total_bytes)
