"""What `templates/charts.html` draws for every report. Places are shares of an axis, from 0 to 1.

Marks stretch with the page, and text is HTML, which keeps its size on a phone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

COLORS = ("#3b76e8", "#e0a020", "#0e9f8e", "#a565d8", "#e0524d", "#7d8a9c", "#d45fa6", "#7fa32b")


class Tick(NamedTuple):
    place: float
    text: str


class Bar(NamedTuple):
    start: float
    end: float
    color: str


class BarRow(NamedTuple):
    """A row of a chart of horizontal bars. Later bars are drawn on top."""

    title: str
    bars: Sequence[Bar]
    text: str
    status: str = "ok"


def round_ticks(largest: float, *, whole: bool = False) -> tuple[list[Tick], float]:
    """Choose round values from 0 to just past the largest, and give them with the axis' end."""
    largest = largest if largest > 1e-6 else 1
    power = 10 ** math.floor(math.log10(largest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * 5 >= largest)
    step = max(step, 1) if whole else step
    steps = math.ceil(largest / step)
    return [Tick(number / steps, f"{step * number:g}") for number in range(steps + 1)], step * steps
