"""Shows what is wrong for as long as it lasts: the cameras' problems, and settings that a model cannot follow."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from yoloscope.errors import InputError, first_few
from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.notifications import Message, Notifications, Offer
from yoloscope.gui.state.tile import Tile
from yoloscope.model.options import MergedClasses
from yoloscope.pipeline.health import Problem
from yoloscope.pipeline.postprocess import check_trackable


class Problems:
    """Posts each problem when it begins, and takes it away when it ends. One that was dismissed does not come back."""

    def __init__(self, notifications: Notifications, change: Callable[[Tile, dict[str, Any]], None]) -> None:
        self._notifications, self._change = notifications, change
        self._posted: dict[str, str] = {}
        """Each topic's text."""

    def check(self, tiles: Sequence[Tile], selected: Tile, compared: LoadedModel | None) -> None:
        pairs = [(tile, tile.model.loaded) for tile in tiles]
        if compared:
            pairs.append((selected, compared))
        messages = list(_camera_problems(tiles))
        for find in (self._cannot_blur, self._unknown_classes, _cannot_merge, _cannot_track):
            found = [message for tile, loaded in pairs for message in find(tile, loaded)]
            messages += found[:1]
        self._show(messages)

    def _show(self, messages: Sequence[Message]) -> None:
        before, self._posted = self._posted, {message.topic: message.text for message in messages}
        self._notifications.dismiss(*before.keys() - self._posted.keys())
        on_screen = {message.topic for message in self._notifications.messages}
        for message in messages:
            topic = message.topic
            if topic not in before or (topic in on_screen and message.text != before[topic]):
                self._notifications.post(topic, message.kind, message.text, message.remedy, message.offer)

    def _cannot_blur(self, tile: Tile, loaded: LoadedModel | None) -> Iterator[Message]:
        """Say why the picture is hidden, if it is.

        Classes go by name, and another model may call a person a pedestrian.
        """
        blur = tile.settings.blur
        if loaded is None and tile.model.loading:
            return
        unknown = tile.settings.unknown(blur, loaded.model.labels) if loaded else list(blur)
        if not unknown:
            return
        cause = f"{loaded.title} has no class {first_few(unknown)}" if loaded else "there is no model"

        def stop_blurring() -> None:
            """The message stays while its words do, so more may be blurred by now."""
            self._change(tile, {"blur": tuple(name for name in tile.settings.blur if name not in unknown)})

        offer = Offer(f"Stop blurring {first_few(unknown)}"[:40], stop_blurring)
        text = f"The picture is hidden: blur is on, and {cause}."
        yield Message(text, "error", text, "Choose another model, or what to blur.", offer)

    def _unknown_classes(self, tile: Tile, loaded: LoadedModel | None) -> Iterator[Message]:
        classes = tile.settings.classes or ()
        unknown = tile.settings.unknown(classes, loaded.model.labels) if loaded else []
        if not (loaded and unknown):
            return
        offer = Offer("Show all classes", lambda: self._change(tile, {"classes": None}))
        cause = f"class filter names {first_few(unknown)}, which {loaded.title} does not have."
        if len(unknown) < len(classes):
            yield Message(f"part of the {cause}", "warning", f"The {cause}", offer=offer)
        else:
            yield Message(cause, "error", f"Nothing is shown: the {cause}", offer=offer)


def _cannot_merge(tile: Tile, loaded: LoadedModel | None) -> Iterator[Message]:
    if loaded:
        try:
            MergedClasses.of(tile.settings.merge, loaded.model.labels)
        except InputError as error:
            yield Message(
                error.cause, "warning", f"Only some of the merged classes are used. {error.cause}", error.remedy
            )


def _cannot_track(tile: Tile, loaded: LoadedModel | None) -> Iterator[Message]:
    if loaded and loaded is tile.model.loaded and (tile.settings.track or tile.regions.need_tracking):
        try:
            check_trackable(loaded.model)
        except InputError as error:
            yield Message(error.cause, "warning", error.cause, error.remedy)


def _camera_problems(tiles: Sequence[Tile]) -> Iterator[Message]:
    """Give one message for all the cameras that have the same problem. An outage has a message of its own."""
    alike: dict[str, list[tuple[str, Problem]]] = defaultdict(list)
    for tile in tiles:
        feed = tile.sources.feed
        for problem in feed.pipeline.health.problems if feed else ():
            if problem.kind != "lost":
                # A rate differs from camera to camera, and from moment to moment.
                topic = f"{problem.kind} {problem.remedy if problem.kind == 'slow' else problem.cause}"
                alike[topic].append((tile.title, problem))
    for topic, cases in alike.items():
        names, problem = first_few([title for title, _ in cases]), cases[0][1]
        yield Message(topic, "problem", f"{names}: {problem.cause}", problem.remedy)
