"""Says where the settings ask for what a model cannot do."""

from collections.abc import Callable, Sequence
from typing import Any

from yoloscope.errors import InputError
from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.notifications import Kind, Notifications, Offer
from yoloscope.gui.state.settings import unknown_classes
from yoloscope.gui.state.tile import Tile
from yoloscope.pipeline.postprocess import check_trackable

_Message = tuple[Kind, str, str, Offer | None]


class Mismatches:
    """Classes go by name, and another model may call a person a pedestrian. Each is said once while it lasts."""

    def __init__(self, notifications: Notifications, change: Callable[[Tile, dict[str, Any]], None]) -> None:
        self._notifications, self._change = notifications, change
        self._said: dict[str, str] = {}

    def check(self, tiles: Sequence[Tile], selected: Tile, compared: LoadedModel | None) -> None:
        pairs = [(tile, tile.model.loaded) for tile in tiles] + ([(selected, compared)] if compared else [])
        for topic, find in (("blur", self._blur), ("classes", self._classes), ("tracking", self._tracking)):
            message = next(filter(None, (find(tile, loaded) for tile, loaded in pairs)), None)
            if message is None and self._said.pop(topic, ""):
                self._notifications.dismiss(topic)
            elif message and message[1] != self._said.get(topic):
                self._said[topic] = message[1]
                self._notifications.post(topic, *message)

    def _blur(self, tile: Tile, loaded: LoadedModel | None) -> _Message | None:
        blur = tile.settings.blur
        if loaded is None and tile.model.loading:
            return None
        unknown = unknown_classes(blur, loaded.model.labels) if loaded else list(blur)
        if not unknown:
            return None
        cause = f"{loaded.title} has no class {', '.join(unknown)}" if loaded else "there is no model"
        kept = tuple(name for name in blur if name not in unknown)
        offer = Offer(f"Stop blurring {', '.join(unknown)}"[:40], lambda: self._change(tile, {"blur": kept}))
        return (
            "error",
            f"The picture is hidden: blur is on, and {cause}.",
            "Choose another model, or what to blur.",
            offer,
        )

    def _classes(self, tile: Tile, loaded: LoadedModel | None) -> _Message | None:
        classes = tile.settings.classes or ()
        unknown = unknown_classes(classes, loaded.model.labels) if loaded else []
        if not (loaded and unknown):
            return None
        offer = Offer("Show all classes", lambda: self._change(tile, {"classes": None}))
        names = ", ".join(unknown[:5]) + ", …" * (len(unknown) > 5)
        if len(unknown) < len(classes):
            return "warning", f"The class filter names {names}, which {loaded.title} does not have.", "", offer
        return (
            "error",
            f"Nothing is shown: the class filter names {names}, which {loaded.title} does not have.",
            "",
            offer,
        )

    def _tracking(self, tile: Tile, loaded: LoadedModel | None) -> _Message | None:
        try:
            if loaded and loaded is tile.model.loaded and (tile.settings.track or tile.regions.all):
                check_trackable(loaded.model)
        except InputError as error:
            return "warning", error.cause, error.remedy, None
        return None
