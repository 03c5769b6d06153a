"""What every source of frames offers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from typing import Literal, Self

from yoloscope.results import Frame, Size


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

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        """Frames that were not delivered, by cause: "busy" (a newer one came first) or "damaged"."""

    @property
    def live(self) -> bool:
        return self.kind in ("camera", "stream")

    @property
    def paced(self) -> bool:
        """Whether frames come in their own time, so that a reader gets the newest and must `wait` for it."""
        return self.live

    @property
    def ended(self) -> bool:
        """For a paced source, whether no further frame will come."""
        return False

    def widening(self, size: Size) -> float:
        """Give `Frame.widening` for one of its pictures."""
        return 1.0 if self.aspect is None else float(self.aspect * size[1] / size[0])

    @abstractmethod
    def read(self) -> Frame | None:
        """The next frame, or None at the end and after `close`.

        A live source returns its newest frame that was not yet read. It waits through an outage, which it
        reports with `lost` and `restored` notices.
        """

    def wait(self, timeout: float | None = None) -> bool:
        """Whether a frame is ready, or the source has ended, within `timeout` seconds. It takes no frame."""
        return True

    def poll(self) -> Frame | None:
        """As `read`, but a paced source never waits: it gives None where it has no new frame."""
        return self.read()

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
