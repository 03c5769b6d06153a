"""Figures as the window writes them."""

from yoloscope.gui.state.timing import RecentTiming

TASKS = {
    "detect": "Detection",
    "segment": "Segmentation",
    "pose": "Pose",
    "obb": "Oriented boxes",
    "classify": "Classification",
}
DOT = "  ·  "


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


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
