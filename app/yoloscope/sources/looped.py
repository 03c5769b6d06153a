"""A video file as a camera."""

import time

from yoloscope.errors import InputError, Notify
from yoloscope.sources.live import LiveSource
from yoloscope.sources.source import SeekableSource, Source

_FIRST_FRAME_SECONDS = 15
_MOST_LAG_SECONDS = 1.0


class LoopedSource(LiveSource):
    """Plays at the video's own pace, and starts again at the end. Times and numbers go on, but a lap is a break."""

    kind = "stream"

    def __init__(self, video: Source, notify: Notify) -> None:
        """It takes `video` over, and closes it."""
        super().__init__(video.name, video.name, notify)
        self.size, self.fps, self.description = video.size, video.fps, video.description
        self.aspect = video.aspect
        self._video = video
        self._has_played = False
        self._empty = InputError(f"{video.name} gives no pictures.", "Check that the file plays.")
        self._start(_FIRST_FRAME_SECONDS, self._empty)

    def _capture(self) -> None:
        step_seconds, began_at = self.frame_seconds, time.monotonic()
        self._grace_seconds = step_seconds
        while not self._closing.is_set():
            if self._has_played:
                if not isinstance(self._video, SeekableSource):
                    raise EOFError("a pipe cannot be played again")
                self._video.seek(0)
                self._note_break()
            self._has_played, due_at = True, None
            for frame in self._video:
                # A machine that cannot keep up plays slowly, and does not race afterwards.
                began_at = max(began_at, time.monotonic() - frame.time - _MOST_LAG_SECONDS)
                due_at = began_at + frame.time
                if self._closing.wait(due_at - time.monotonic()):
                    return
                self._offer(lambda picture=frame.picture: picture, due_at)  # type: ignore[misc]
            if due_at is None:
                raise self._empty
            began_at = due_at + step_seconds

    def close(self) -> None:
        super().close()
        self._video.close()
