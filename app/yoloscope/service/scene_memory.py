"""Keeps each camera's objects at rest in the database, so that after a restart they neither arrive nor alert again."""

from collections.abc import Sequence

import msgspec

from yoloscope.analytics.scene import Scene
from yoloscope.analytics.setup import Setup
from yoloscope.config import Config
from yoloscope.errors import Notify
from yoloscope.pipeline.tracking import Tracking
from yoloscope.regions import Event
from yoloscope.results import Detections, Frame, Result
from yoloscope.service.sinks.alerts import AlertRule, AlertWatch
from yoloscope.service.sinks.database import Database

VERSION = 1
_LEAST_SECONDS, _MOST_SECONDS = 2.0, 300.0
"""Between two saves: the first when objects have come to rest, gone or alerted, and the second otherwise."""


class _Saved(msgspec.Struct):
    version: int
    detection: str
    """The settings that decide what is detected. Under others, the camera is watched as if for the first time."""
    scene: Scene
    alerted: dict[str, list[int]]
    """By each rule's key, the objects that have had their alert."""


class SceneMemory:
    """One camera's entry in the database. A database that has none, or one of another version, gives no scene."""

    def __init__(self, config: Config, labels: Sequence[str], database: Database) -> None:
        self._database = database
        self._watches: list[AlertWatch] = []
        self.follow(config, labels)
        self.scene: Scene | None = None
        self._alerted: dict[str, list[int]] = {}
        try:
            saved = msgspec.json.decode(database.state(self._key, "null"), type=_Saved)
        except msgspec.DecodeError:
            return
        if (saved.version, saved.detection) == (VERSION, self._detection):
            self.scene, self._alerted = saved.scene, saved.alerted

    def follow(self, config: Config, labels: Sequence[str]) -> None:
        """Save under the camera's present name and settings."""
        self._key = f"scene:{config.name}"
        self._detection = repr((list(labels), config.classes, config.merge, config.ignore, config.crop))

    def watches_for(self, rules: Sequence[AlertRule]) -> list[AlertWatch]:
        """Give each rule its watch, which knows whom it has reported. A rule that was there before keeps its own."""
        kept = {watch.rule.key: watch for watch in self._watches}
        self._watches = [kept.get(rule.key) or AlertWatch(rule, self._alerted.get(rule.key, ())) for rule in rules]
        for watch, rule in zip(self._watches, rules, strict=True):
            watch.rule = rule
        return self._watches

    def alerted(self, ids: set[int]) -> dict[str, list[int]]:
        """Find those of these objects that have had their alert, by rule."""
        return {watch.rule.key: sorted(ids & watch.alerted) for watch in self._watches}

    def save(self, scene: Scene) -> None:
        saved = _Saved(VERSION, self._detection, scene, self.alerted({each.id for each in scene.objects}))
        self._database.set_state(self._key, msgspec.json.encode(saved).decode())


class RememberedTracking(Tracking):
    """Tracking that goes on from a saved scene, and saves its own."""

    def __init__(self, memory: SceneMemory, setup: Setup, notify: Notify, *, live: bool, first_id: int = 1) -> None:
        super().__init__(setup, notify, live=live, first_id=first_id)
        self._memory = memory
        self._saved_at = -_MOST_SECONDS
        self._saved_summary: object = None
        if memory.scene:
            self._analysis.restore(memory.scene)

    def update(self, frame: Frame, detections: Detections, conf: float, *, still: bool = False) -> Result:
        result = super().update(frame, detections, conf, still=still)
        seconds = abs(frame.time - self._saved_at)
        if seconds >= _LEAST_SECONDS:
            ids = self._analysis.resting_ids
            summary = ids, self._memory.alerted(ids)
            if (summary != self._saved_summary or seconds >= _MOST_SECONDS) and self._save():
                self._saved_at, self._saved_summary = frame.time, summary
        return result

    def finish(self) -> tuple[Event, ...]:
        """End the tracks that move. The visits of those at rest go on after the restart."""
        events = *self._take_events(), *self._analysis.interrupt()
        self._save()
        return events

    def _save(self) -> bool:
        scene = self._analysis.scene()
        if scene:
            self._memory.save(scene)
        return scene is not None
