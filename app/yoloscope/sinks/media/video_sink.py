"""The sink that records a source's annotated video."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.errors import Notice, Notify, ignore
from yoloscope.results import Result
from yoloscope.sinks.media.picture_sink import Draw
from yoloscope.sinks.sink import ResultSink
from yoloscope.sources.source import Source

if TYPE_CHECKING:
    from yoloscope.sinks.media.recorder import Recorder


class VideoSink(ResultSink):
    """A file's frames are all recorded. A live source's are drawn on the recorder's thread, or dropped and counted."""

    def __init__(
        self,
        path: str | Path,
        draw: Draw,
        *,
        overwrite: bool = False,
        segment_seconds: float | None = None,
        notify: Notify = ignore,
        on_file: Callable[[Path], None] | None = None,
    ) -> None:
        self._path, self._draw, self._overwrite, self._segment_seconds = path, draw, overwrite, segment_seconds
        self._notify, self._on_file = notify, on_file
        self._recorder: Recorder | None = None
        self._name, self._live = "", False

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        from yoloscope.sinks.media.recorder import Recorder

        self._name, self._live = source.name, source.live
        self._recorder = Recorder(
            self._path,
            source=source,
            overwrite=self._overwrite,
            segment_seconds=self._segment_seconds,
            notify=self._notify,
            on_file=self._on_file,
        )

    def write_result(self, result: Result) -> None:
        assert self._recorder
        if not self._live:
            self._recorder.write(result.frame, self._draw(result))
        elif not self._recorder.offer(result.frame, lambda: self._draw(result)):
            self.dropped += 1

    def close(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder is None:
            return
        recorder.close()
        if self.dropped:
            cause = "drawing, encoding or the disk was behind"
            self._notify(Notice(f"The recording of {self._name} lacks {self.dropped} frames: {cause}.", "warning"))
