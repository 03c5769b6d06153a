"""Turns a live source's reports of being lost into `lost` and `restored` events, in order with its frames."""

import time
from collections import deque

from yoloscope.analytics.counters import Moment
from yoloscope.regions import Event
from yoloscope.results import Frame


class Outages:
    """The source's threads `report`. The pipeline's thread does the rest."""

    def __init__(self, name: str) -> None:
        self._reports: deque[bool] = deque()
        self._latest = Moment(name, 0.0, 0, None)
        self._lost_at: float | None = None

    def report(self, *, lost: bool) -> None:
        self._reports.append(lost)

    @property
    def has_news(self) -> bool:
        return bool(self._reports)

    @property
    def is_reported_lost(self) -> bool:
        return self.has_news and self._reports[-1]

    @property
    def is_lost(self) -> bool:
        return self._lost_at is not None

    def begin(self) -> Event | None:
        """The event for a loss that was reported, at the time of the last frame."""
        reports = [self._reports.popleft() for _ in range(len(self._reports))]
        if not any(reports) or self.is_lost:
            return None
        self._lost_at = self._latest.wall_time or time.time()
        return Event(*self._latest._replace(wall_time=self._lost_at), "lost")

    def see(self, frame: Frame) -> Event | None:
        """The event for the end of an outage, if this frame is that."""
        lost_at = self._lost_at
        if lost_at is not None and frame.wall_time == self._latest.wall_time:
            return None  # A player has handed out its last frame again.
        self._latest, self._lost_at = Moment.of(frame), None
        if lost_at is None:
            return None
        return Event(*self._latest, "restored", seconds=max(0.0, (frame.wall_time or time.time()) - lost_at))
