"""The counts over time, for the plot."""

from yoloscope.regions import Line, Tally
from yoloscope.results import Result

_MOST_POINTS = 300


def headline(tally: Tally) -> int:
    """What is plotted: a line's crossings so far, or how many are in a zone."""
    counts = (*tally.left.values(), *tally.right.values()) if isinstance(tally.region, Line) else tally.inside.values()
    return sum(counts)


class CountHistory:
    """One thread adds, and any may read."""

    def __init__(self) -> None:
        self.points: tuple[tuple[float, dict[str, int]], ...] = ()
        """Source seconds and each region's headline. It gets coarser instead of longer."""
        self._step_seconds = 0.2
        self._resets = 0

    def add(self, result: Result, resets: int) -> None:
        """`resets` changes when the counts start again."""
        if resets != self._resets:
            self.points, self._step_seconds, self._resets = (), 0.2, resets
        points, seconds = self.points, result.frame.time
        if not result.tallies or (points and seconds - points[-1][0] < self._step_seconds):
            return
        if len(points) >= _MOST_POINTS:
            points, self._step_seconds = points[::2], self._step_seconds * 2
        self.points = (*points, (seconds, {tally.region.name: headline(tally) for tally in result.tallies}))
