"""The real frames that a measurement runs on."""

import threading
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from yoloscope.errors import Cancelled, InputError, Notice, Notify, ignore
from yoloscope.model.letterbox import widened
from yoloscope.pictures import Size
from yoloscope.results import Frame
from yoloscope.sources.opening import is_live, open_source
from yoloscope.sources.source import SeekableSource, Source
from yoloscope.system.threads import BackgroundCall

_RECORDED_SECONDS = 4.0
_RECORDED_FRAMES = 120


@dataclass(frozen=True)
class Footage:
    text: str
    """A source that can be opened many times, and is safe to pass on and store."""
    name: str
    size: Size
    widening: float

    @property
    def true_size(self) -> Size:
        """The size that a model takes its pictures for."""
        return widened(self.size, self.widening)


def is_read_once(text: str) -> bool:
    """Whether a source cannot be read twice."""
    with suppress(OSError):
        return is_live(text) or Path(text).is_fifo()
    return False


def repeatable_footage(
    text: str, aspect: Fraction | None, scratch: Path, notify: Notify, cancel: threading.Event
) -> Footage:
    """A camera or stream is recorded for a moment: every cell sees the same frames, and no child sees a password."""
    with open_source(text, notify=notify, aspect=aspect) as source:
        if not is_read_once(text):
            first = _required(source.read(), source)
            return Footage(text, source.name, first.picture.size, first.widening)
        from yoloscope.sinks.media.recorder import Recorder

        notify(Notice(f"Recording {_RECORDED_SECONDS:g} s of {source.name} to measure on."))
        path, done = scratch / "footage.mp4", threading.Event()
        closer = BackgroundCall("footage", lambda: _close_in_time(source, done, cancel))
        try:
            first = _required(source.read(), source)
            with Recorder(path, source=source) as recorder:
                recorder.write(first, first.pixels)
                for _, frame in zip(range(_RECORDED_FRAMES - 1), source, strict=False):
                    recorder.write(frame, frame.pixels)
        finally:
            done.set()
            closer.join()
            if cancel.is_set():
                raise Cancelled
        return Footage(str(path), source.name, first.picture.size, first.widening)


def _close_in_time(source: Source, done: threading.Event, cancel: threading.Event) -> None:
    end = time.monotonic() + _RECORDED_SECONDS
    while not done.wait(0.1):
        if cancel.is_set() or time.monotonic() > end:
            source.close()
            return


def _required(frame: Frame | None, source: Source) -> Frame:
    if frame is None:
        raise InputError(f"{source.name} gives no frames.", "Choose another source, such as demo.")
    return frame


def looping(text: str, aspect: Fraction | None) -> Generator[Frame, None, None]:
    """The source's frames, over and over."""
    while True:
        with open_source(text, aspect=aspect) as source:
            yield _required(source.read(), source)
            yield from source


def spread_frames(
    text: str, count: int, notify: Notify = ignore, aspect: Fraction | None = None
) -> Generator[Frame, None, None]:
    """Up to `count` different frames, from all along a file. Of a live source, a few every second."""
    with open_source(text, notify=notify, aspect=aspect) as source:
        total = source.frame_count or 0
        if not isinstance(source, SeekableSource) or total <= count:
            gap, last, given = 0.2 if source.live else 0.0, -1.0, 0
            for frame in source:
                if not gap or frame.time - last >= gap:
                    yield frame
                    last, given = frame.time, given + 1
                    if given == count:
                        return
            return
        for position in (total * (2 * n + 1) // (2 * count) for n in range(count)):
            if position < source.position:  # damaged frames were passed over
                continue
            source.seek(position)
            found = source.read()
            if found:
                yield found
