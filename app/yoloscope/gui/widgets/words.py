"""Figures as the window writes them."""

import math

from yoloscope.gui.state.timing import RecentTiming
from yoloscope.regions import Line

TASKS = {
    "detect": "Detection",
    "segment": "Segmentation",
    "pose": "Pose",
    "obb": "Oriented boxes",
    "classify": "Classification",
}
DOT = "  ·  "
FASTER_HINT = "Calibrates an INT8 copy of the model on this source, and uses it if it is faster and agrees"
_ARROWS = "→↘↓↙←↖↑↗"


def clock_text(seconds: float, *, exact: bool = False) -> str:
    whole, hundredths = divmod(int(max(0, seconds) * 100 + 1e-6), 100)
    hours, minutes, rest = whole // 3600, whole // 60 % 60, whole % 60
    text = f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"
    return f"{text}.{hundredths:02}" if exact else text


def milliseconds_text(milliseconds: float) -> str:
    return f"{milliseconds:.1f} ms" if milliseconds < 9.95 else f"{milliseconds:.0f} ms"


def fps_text(summary: RecentTiming | None) -> str:
    fps = summary.fps if summary else 0
    return f"{fps:.1f} FPS" if 0 < fps < 9.95 else f"{fps:.0f} FPS"


def arrows(line: Line, *, mirror: bool) -> tuple[str, str]:
    """The ways on the screen that lead to its left side and to its right."""
    (x1, y1), (x2, y2) = line.points
    eighth = round(math.atan2(x1 - x2, (y1 - y2) if mirror else (y2 - y1)) / (math.pi / 4))
    return _ARROWS[eighth % 8], _ARROWS[(eighth + 4) % 8]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
