"""Camera modes, and the choice among them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from yoloscope.errors import InputError

COMPRESSED_FORMATS = ("MJPG", "JPEG")
_RAW_FORMATS = ("YUYV", "UYVY", "NV12", "NV21", "YU12", "YV12", "BGR3", "RGB3")
_GREY_FORMATS = ("GREY", "Y10", "Y12", "Y16")
_MODE = re.compile(
    r"\s*(?:([0-9]{1,5})\s*[x×]\s*([0-9]{1,5}))?\s*(?:@\s*([0-9]{1,4}(?:\.[0-9]+)?)\s*(?:fps)?)?\s*", re.I
)


@dataclass(frozen=True)
class Mode:
    width: int
    height: int
    fps: float
    format: str = ""
    """A four-character code such as MJPG, where it is known."""

    @property
    def option(self) -> str:
        """As `--camera-mode` takes it."""
        return f"{self.width}x{self.height}" + (f"@{round(self.fps, 2):g}" if self.fps > 0 else "")

    def __str__(self) -> str:
        return f"{self.format} {self.option}".strip()


DEFAULT_MODE = Mode(1280, 720, 30)


def parse_mode(text: str | None) -> Mode:
    """WxH@FPS. Either half may be left out."""
    if text is None:
        return DEFAULT_MODE
    match = _MODE.fullmatch(text)
    if match and any(match.groups()):
        width, height, fps = match.groups()
        mode = Mode(
            int(width or DEFAULT_MODE.width), int(height or DEFAULT_MODE.height), float(fps or DEFAULT_MODE.fps)
        )
        if min(mode.width, mode.height, mode.fps) > 0:
            return mode
    raise InputError(f"{text!r} is not a camera mode.", "Write it as 1280x720@30. `yoloscope cameras` lists the modes.")


def choose_mode(offered: Sequence[Mode], wanted: Mode) -> Mode | None:
    """The nearest size, then the rate, then the format that is cheapest to read."""

    def distance(mode: Mode) -> tuple[float, ...]:
        size = abs(math.log(mode.width / wanted.width)) + abs(math.log(mode.height / wanted.height))
        shortfall = max(0.0, math.log(wanted.fps * 0.99 / mode.fps)) if mode.fps > 0 else 0.0
        is_grey = mode.format in _GREY_FORMATS
        # Unless a size was asked for, a smaller picture at full rate beats a slide show.
        first = size + 2 * shortfall if wanted is DEFAULT_MODE else size
        # A raw frame that fills the bus takes a whole period of the size's top rate to arrive.
        top_fps = max(other.fps for other in offered if (other.format, other.width) == (mode.format, mode.width))
        return is_grey, first, shortfall, abs(mode.fps - wanted.fps), -top_fps, mode.format in COMPRESSED_FORMATS

    readable = (*COMPRESSED_FORMATS, *_RAW_FORMATS, *_GREY_FORMATS)
    return min((mode for mode in offered if mode.format in readable), key=distance, default=None)
