"""Keeps one source's tracks and counts right while its regions, its shape or its place in a file change."""

from dataclasses import replace

from yoloscope.analytics.counters import Moment
from yoloscope.analytics.counting import Analysis
from yoloscope.analytics.setup import Setup
from yoloscope.errors import Notice, Notify
from yoloscope.imaging.fit import has_bars
from yoloscope.pipeline.replay import Replay
from yoloscope.regions import Event, Tally
from yoloscope.results import Detections, Frame, Playback, Result

_REMEMBERED_FRAMES = 18_000
_REMEMBERED_LIVE_FRAMES = 16


class Tracking:
    """Events that a change causes wait for the next result, or for `finish` or `interrupt`."""

    FLOOR = Analysis.FLOOR

    def __init__(self, setup: Setup, notify: Notify, *, live: bool, first_id: int = 1) -> None:
        self._setup = setup
        self._notify, self._live = notify, live
        self._analysis = Analysis(setup.regions, setup.anchor_point, first_id)
        self._events: list[Event] = []
        self._has_bars = False
        self._laps = self.resets = 0
        self.reset()

    @property
    def tallies(self) -> tuple[Tally, ...]:
        return self._analysis.tallies

    @property
    def is_settled(self) -> bool:
        return self._analysis.is_settled

    def reset(self) -> None:
        """Counts and ids start again."""
        self._events += self._analysis.finish()
        self._analysis.reset()
        self.resets += 1
        self._replay = Replay(_REMEMBERED_LIVE_FRAMES if self._live else _REMEMBERED_FRAMES)
        if self._live:
            self._analysis.join()

    def set_setup(self, setup: Setup) -> None:
        if setup == self._setup:
            return
        analysis, before = self._analysis, {region.points for region in self._setup.regions}
        if setup.anchor_point != analysis.anchor_point:
            self._events += analysis.join()  # Or the jump from centre to foot would count as a crossing.
            analysis.anchor_point = setup.anchor_point
        self._events += analysis.set_regions(setup.regions)
        if {region.points for region in setup.regions} - before:
            self._replay.outdate()
        self._setup = setup

    def update(self, frame: Frame, detections: Detections, conf: float, *, still: bool = False) -> Result:
        """Take a frame's detections down to `FLOOR`. Frames come in order, unless a player has marked them."""
        if self._setup.regions and self._live and self._has_changed_shape(frame):
            result = Result(frame, detections[detections.scores >= conf])
        elif frame.playback:
            result = self._update_played(frame, frame.playback, detections, conf)
        else:
            result = self._analysis.update(frame, detections, conf, still=still)
        return replace(result, events=(*self._take_events(), *result.events)) if self._events else result

    def finish(self) -> tuple[Event, ...]:
        """The source has ended, and so do its tracks."""
        return *self._take_events(), *self._analysis.finish()

    def interrupt(self, lost: Event) -> tuple[Event, ...]:
        """The source is lost. Visits end with its last frame, and whoever is there when it returns has not entered."""
        was_lost, self._has_bars = self._has_bars, False
        return *self._take_events(), *self._analysis.join(), *(() if was_lost else (lost,))

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def _update_played(self, frame: Frame, playback: Playback, detections: Detections, conf: float) -> Result:
        position, counts = playback.position, bool(self._setup.regions)
        if counts and self._replay.is_outdated(position):
            self._notify(Notice("The counts start again: this part was played before the lines and zones changed."))
            self.reset()
        elif playback.laps != self._laps or (not counts and self._replay.has_forgotten(position)):
            self.reset()
        self._laps, replay = playback.laps, self._replay
        if replay.is_counted(position):
            if playback.ended:
                self._events += self._analysis.finish()
            return replay.with_ids(position, Result(frame, detections[detections.scores >= conf], tallies=self.tallies))
        follows_on = replay.follows_on(frame.time, playback.jumps)
        if not follows_on:
            self._events += self._analysis.join() if position or self._live else self._analysis.finish()
        result = self._analysis.update(frame, detections, conf)
        replay.add(position, result, follows_on=follows_on)
        if playback.ended:
            return replace(result, events=(*result.events, *self._analysis.finish()), tallies=self.tallies)
        return result

    def _has_changed_shape(self, frame: Frame) -> bool:
        """A camera that returns in a mode of another shape sees another part of the scene. It counts as an outage."""
        had_bars, self._has_bars = self._has_bars, has_bars(frame.picture)
        if self._has_bars and not had_bars:
            self._events += *self._analysis.join(), Event(*Moment.of(frame), "lost")
            text = "The picture has changed its shape, so the lines and zones do not count until it changes back."
            self._notify(Notice(text, "warning"))
        elif had_bars and not self._has_bars:
            self._events.append(Event(*Moment.of(frame), "restored"))
        return self._has_bars
