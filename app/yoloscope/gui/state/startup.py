"""Starts a session from the command line's values, which win over the stored settings for this run."""

from dataclasses import dataclass, field, replace
from typing import Any

from yoloscope.analytics.setup import Setup
from yoloscope.gui.state.model_slot import Loaded, Request
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.settings import names_of
from yoloscope.gui.state.source_slot import Feed
from yoloscope.model.options import ModelOptions, class_ids
from yoloscope.pipeline.choices import Choices


@dataclass(frozen=True)
class Launch:
    source: str | None = None
    model: str | None = None
    options: ModelOptions = field(default_factory=ModelOptions)
    named: frozenset[str] = frozenset()
    """Which of "device", "precision" and "input_size" were typed, if only as `auto`."""
    choices: Choices = field(default_factory=Choices)
    camera_mode: str | None = None
    fullscreen: bool = False


def start(session: Session, launch: Launch) -> None:
    choices = launch.choices
    given: dict[str, Any] = {
        **{name: getattr(choices, name) for name in ("conf", "iou", "max_objects", "mask_opacity", "anchor_point")},
        **{name: getattr(choices, name) or None for name in ("hide", "mirror", "track")},
    }
    session.change(lasting=False, **{name: value for name, value in given.items() if value is not None})
    if choices.blur is not None:  # Until a model gives the names a meaning, they still hold a recording back.
        session.change(lasting=False, blur=tuple(choices.blur.split(",")))
    session.always_loop = launch.fullscreen
    session.on_first_feed = lambda feed: _set_regions(feed, choices)
    session.on_first_model = lambda loaded: _set_classes(session, loaded, choices)
    request, *fallbacks = _requests(launch, session.request)
    session.model.load(request, fallbacks)  # First, so that a video finds a model to wait for.
    session.sources.open(launch.source, launch.camera_mode)


def _requests(launch: Launch, stored: Request) -> list[Request]:
    """What was only remembered may be gone, and then gives way. What was named never does."""
    given, last, is_same_model = launch.options, stored.options, launch.model is None
    options = replace(
        given,
        device=given.device if "device" in launch.named else last.device,
        precision=given.precision if launch.named & {"device", "precision"} else last.precision,
        input_size=last.input_size if is_same_model and "input_size" not in launch.named else given.input_size,
        labels=given.labels or (last.labels if is_same_model else None),
    )
    name = stored.name if is_same_model else launch.model
    requests = [Request(name, options), Request(name, given), Request(launch.model, given)]
    return [request for index, request in enumerate(requests) if request not in requests[:index]]


def _set_regions(feed: Feed, choices: Choices) -> None:
    if feed.setup and choices.counts:
        regions, anchor_point = choices.regions(feed.setup.size)
        feed.setup = Setup(feed.setup.size, tuple(regions), anchor_point)
    elif feed.setup and choices.anchor_point:
        feed.setup = replace(feed.setup, anchor_point=choices.anchor_point)


def _set_classes(session: Session, loaded: Loaded, choices: Choices) -> None:
    labels = loaded.model.labels
    for name, text in (("blur", choices.blur), ("classes", choices.classes)):
        if text is not None:
            changes: dict[str, Any] = {name: names_of(class_ids(text, labels), labels)}
            session.change(lasting=False, **changes)
