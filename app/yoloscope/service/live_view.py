"""A camera's newest picture, drawn and encoded when somebody asks, and then kept for everybody else."""

import asyncio
import time
from typing import Literal, NamedTuple

from yoloscope.service.sinks.camera_log import CameraLog

PictureSize = Literal["small", "medium", "full"]
_LONGEST_PX: dict[PictureSize, int] = {"small": 384, "medium": 640, "full": 1920}
_MOST_FPS: dict[PictureSize, float] = {"small": 5, "medium": 5, "full": 15}
POLL_SECONDS = 0.03


class Jpeg(NamedTuple):
    stamp: int
    """Tells one frame's picture from another's."""
    data: bytes
    made_at: float


class LiveView:
    """Only the web server's loop uses it. The pipeline does nothing for it, and so cannot be held up by a viewer."""

    def __init__(self, log: CameraLog) -> None:
        self.encoded = 0
        self._log = log
        self._pictures: dict[PictureSize, Jpeg] = {}
        self._encoding = asyncio.Lock()

    async def picture(self, size: PictureSize) -> Jpeg | None:
        """The newest picture at this size. None while the camera gives no results."""
        async with self._encoding:
            result, kept, now = self._log.current, self._pictures.get(size), time.monotonic()
            if result is None:
                return None
            stamp = round((result.frame.captured_at or 0) * 10_000)
            if kept is None or (kept.stamp != stamp and now - kept.made_at >= 1 / _MOST_FPS[size] - POLL_SECONDS):
                kept = Jpeg(stamp, await asyncio.to_thread(result.jpeg, _LONGEST_PX[size]), now)
                self._pictures[size] = kept
                self.encoded += 1
            return kept
