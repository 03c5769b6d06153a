"""Keeps one source's tracks and counts right across breaks, and while its regions or its shape change."""

from dataclasses import replace

from yoloscope.analytics.counters import Moment
from yoloscope.analytics.counting import Analysis
from yoloscope.analytics.setup import Setup
from yoloscope.errors import Notice, Notify
from yoloscope.imaging.geometry import has_bars
from yoloscope.regions import Event, Tally
from yoloscope.results import Detections, Frame, Result


class Tracking:
    """Events that a change causes wait for the next result, or for `finish` or `interrupt`."""

    FLOOR = Analysis.FLOOR

    def __init__(self, setup: Setup, notify: Notify, *, live: bool, first_id: int = 1) -> None:
        self._setup = setup
        self._notify, self._live = notify, live
        self._analysis = Analysis(setup.regions, setup.anchor_point, first_id)
        self._events: list[Event] = []
        self._has_bars = False
        self._breaks: int | None = None
        self.resets = 0
        self.reset()

    @property
    def tallies(self) -> tuple[Tally, ...]:
        return self._analysis.tallies

    def reset(self) -> None:
        """Start the counts and the ids again."""
        self._events += self._analysis.finish()
        self._analysis.reset()
        self.resets += 1
        if self._live:
            self._analysis.join()

    def forget_rest(self) -> None:
        """Stop holding objects at rest, because what is detected has changed."""
        self._analysis.forget_rest()

    def set_setup(self, setup: Setup) -> None:
        if setup == self._setup:
            return
        if setup.anchor_point != self._analysis.anchor_point:
            self._events += self._analysis.set_anchor_point(setup.anchor_point)
        # A camera's counts are kept for good, so drawing a zone round somebody must not add to them.
        self._events += self._analysis.set_regions(setup.regions, admit=self._live)
        self._setup = setup

    def update(self, frame: Frame, detections: Detections, conf: float, *, still: bool = False) -> Result:
        """Take a frame's detections down to `FLOOR`, and return those at or above `conf` with their tracks."""
        if self._setup.regions and self._live and self._has_changed_shape(frame):
            result = Result(frame, detections[detections.scores >= conf])
        else:
            result = self._count(frame, detections, conf, still=still)
        return replace(result, events=(*self._take_events(), *result.events)) if self._events else result

    def finish(self) -> tuple[Event, ...]:
        """End the tracks, because the source has ended."""
        return *self._take_events(), *self._analysis.finish()

    def interrupt(self, lost: Event) -> tuple[Event, ...]:
        """End all visits but those of objects at rest, because the source is lost. Nobody enters meanwhile."""
        was_lost, self._has_bars = self._has_bars, False
        return *self._take_events(), *self._analysis.interrupt(), *(() if was_lost else (lost,))

    def _count(self, frame: Frame, detections: Detections, conf: float, *, still: bool) -> Result:
        if self._breaks is not None and frame.follows_break(self._breaks):
            self._events += self._analysis.interrupt()
        self._breaks = frame.breaks
        return self._analysis.update(frame, detections, conf, still=still)

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def _has_changed_shape(self, frame: Frame) -> bool:
        """A camera that returns in a mode of another shape sees another part of the scene. It counts as an outage."""
        had_bars, self._has_bars = self._has_bars, has_bars(frame.picture)
        if self._has_bars and not had_bars:
            self._events += *self._analysis.interrupt(), Event(*Moment.of(frame), "lost")
            text = "The picture has changed its shape, so the lines and zones do not count until it changes back."
            self._notify(Notice(text, "warning"))
        elif had_bars and not self._has_bars:
            self._events.append(Event(*Moment.of(frame), "restored"))
        return self._has_bars
