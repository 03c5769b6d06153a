"""Writes an annotated copy of a whole video, losing no frame."""

import os
import threading
import time
from pathlib import Path

from yoloscope.config import Config
from yoloscope.errors import Cancelled, InputError, Notify, YoloscopeError
from yoloscope.model.model import Model
from yoloscope.pipeline.batch import Batch
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.results import Result
from yoloscope.sinks.media.video_sink import VideoSink
from yoloscope.sinks.paths import check_video_name, check_writable, write_failure
from yoloscope.sinks.sink import ResultSink
from yoloscope.sources.opening import input_files
from yoloscope.system.folders import replacing


class VideoExport(ResultSink):
    """The file appears only when it is whole, so cancelling leaves nothing behind and replaces nothing."""

    def __init__(self, config: Config, model: Model, path: Path, total: int | None) -> None:
        self.path = path
        self.done = 0
        self.total = total
        self.cancelled = threading.Event()
        self._config, self._model = config, model
        self._first_at = 0.0

    @property
    def seconds_left(self) -> float | None:
        if not self.total or self.done < 10:
            return None
        return max(0, self.total - self.done) * (time.monotonic() - self._first_at) / (self.done - 1)

    def run(self, notify: Notify) -> None:
        path, inputs = self.path, input_files(self._config.source)
        check_video_name(path)
        if os.path.exists(path) and any(path.samefile(file) for file in inputs if file.exists()):  # noqa: PTH110
            raise InputError(f"{path} is the video that is being read.", "Choose another name.")
        check_writable(path, overwrite=True)
        try:
            with replacing(path) as partial:
                pipeline = Pipeline(self._config, [VideoSink(partial, Result.draw, notify=notify), self], notify=notify)
                with Batch([pipeline], _raise) as batch:
                    batch.prepare(lambda config: self._model)
                    batch.run()
        except OSError as error:  # Windows does not replace a video that a player has opened meanwhile.
            raise write_failure(path, error) from None

    def write_result(self, result: Result) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        self._first_at = self._first_at or time.monotonic()
        self.done += 1


def _raise(error: YoloscopeError) -> None:
    raise error
