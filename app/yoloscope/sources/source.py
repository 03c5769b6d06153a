"""What every source of frames offers."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from types import MappingProxyType
from typing import Literal, Self

from yoloscope.pictures import Size
from yoloscope.results import Frame

ASSUMED_FPS = 25


class Source(ABC):
    """An open camera, stream, video or set of pictures. One thread reads it; any thread may close it."""

    name: str
    """Its `source_name`: fit to show, log and store."""
    kind: Literal["camera", "stream", "video", "pictures"]
    size: Size | None = None
    """Upright. None for pictures, whose sizes differ."""
    fps: float | None = None
    frame_count: int | None = None
    """May be an estimate."""
    duration: float | None = None
    description: str = ""
    """The mode or codec really in use, such as "MJPG 1280x720@30"."""
    states_pixel_aspect: bool = False
    """Whether its video says what shape its pixels are."""
    aspect: Fraction | None = None
    """The picture's true width over its height, where `size` does not show it."""
    tags: Mapping[str, str] = MappingProxyType({})
    """A video file's metadata."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        """Frames that were not delivered, by cause: "busy" (a newer one came first), "over --fps" or "damaged"."""
        self.most_fps: float | None = None
        """What `poll` thins the frames to."""
        self._slot: int | None = None

    @property
    def live(self) -> bool:
        return self.kind in ("camera", "stream")

    @property
    def frame_seconds(self) -> float:
        """The time from one frame to the next. A source that states no rate is taken to have the usual one."""
        return 1 / (self.fps or ASSUMED_FPS)

    @property
    def paced(self) -> bool:
        """Whether frames come in their own time, so that a reader gets the newest and must `wait` for it."""
        return self.live

    @property
    def reads_ahead(self) -> bool:
        """Whether frames may be read before they are needed, and on another thread."""
        return not self.paced

    @property
    def may_delay(self) -> bool:
        """Whether a result may wait for later frames, because nobody needs it before they come."""
        return not self.paced

    @property
    def ended(self) -> bool:
        """For a source that is not read ahead, whether no further frame will come."""
        return False

    @property
    def is_silent(self) -> bool:
        """Whether a live source's next frame is overdue. It may still come without an outage."""
        return False

    def widening(self, size: Size) -> float:
        """Give `Frame.widening` for one of its pictures."""
        return 1.0 if self.aspect is None else float(self.aspect * size[1] / size[0])

    def sound_at(self, seconds: float) -> tuple[Path, float] | None:
        """Give the file that would hold the sound of this time, and the time on that file's own clock."""
        return None

    @abstractmethod
    def read(self) -> Frame | None:
        """Wait for the next frame. None at the end and after `close`.

        A live source returns its newest frame that was not yet read, and raises the cause of an outage.
        """

    def wait(self, timeout: float) -> bool:
        """Wait until `poll` has a frame, a failure or the end to give. False after `timeout` seconds without."""
        return True

    def poll(self) -> Frame | None:
        """As `read`, but thinned to `most_fps`. A paced source never waits: it gives None if it has no new frame."""
        for frame in self:
            if self._is_due(frame.time):
                return frame
        return None

    def reconnect(self) -> None:
        """After a live source's outage, wait for its next frame. It raises the cause if the source is still down."""
        raise NotImplementedError

    def _is_due(self, seconds: float) -> bool:
        """Whether `most_fps` keeps the frame of this time. One that it does not keep is counted.

        Time is cut into slots, and each gets its first frame. So the rate is exact however the frames' times jitter.
        """
        if self.most_fps is None or self.kind == "pictures":
            return True
        # A frame this early is the nearest to its slot.
        early_seconds = 0.5 / max(self.fps or ASSUMED_FPS, self.most_fps)
        last_slot, self._slot = self._slot, math.floor((seconds + early_seconds) * self.most_fps - 1e-6)
        if self._slot == last_slot:
            self.skipped["over --fps"] += 1
        return self._slot != last_slot

    @abstractmethod
    def close(self) -> None:
        """Release the source and wake a waiting `read`. It returns within a second, and may be repeated."""

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.read, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class SpentSource(Source):
    """What is kept of a file that is done with. Even closed, the real one holds its decoder's pictures."""

    def __init__(self, source: Source) -> None:
        self.name, self.kind, self.size, self.skipped = source.name, source.kind, source.size, source.skipped

    def read(self) -> None:
        return None

    def close(self) -> None:
        pass


class SeekableSource(Source):
    """A video, or a set of pictures. Only the reading thread seeks."""

    @abstractmethod
    def seek(self, position: int) -> None:
        """Make the next `read` return exactly this frame of a video, or this picture of a set. It is clamped."""

    @abstractmethod
    def position_at(self, seconds: float) -> int:
        """The frame that is on screen at this time."""

    @property
    @abstractmethod
    def position(self) -> int:
        """What the next `read` returns."""
