"""The `yoloscope run` line that does what the window is doing."""

from collections.abc import Collection, Sequence

from yoloscope.analytics.setup import Setup
from yoloscope.errors import InputError
from yoloscope.gui.state.model_slot import Loaded
from yoloscope.gui.state.settings import Settings
from yoloscope.gui.state.source_slot import Feed
from yoloscope.model.options import ModelOptions, format_input_size, plain_name
from yoloscope.regions import Line
from yoloscope.sources.redaction import redact


def run_command(feed: Feed, loaded: Loaded, settings: Settings) -> list[str]:
    """Defaults are left out, and a stream's password is replaced by stars."""
    labels = loaded.model.labels
    thresholds, look, usual = settings.thresholds(labels), settings.look(labels), Settings()
    if thresholds.classes is not None and not thresholds.classes:
        raise InputError("No class is shown, and a command cannot say that.", "Tick at least one class.")
    options: list[tuple[str, object]] = [
        ("model", loaded.name),
        *_model_options(loaded.request.options),
        ("camera-mode", feed.camera_mode if feed.player.source.kind == "camera" else None),
        *(
            (name.replace("_", "-"), value)
            for name in ("conf", "iou", "max_objects", "mask_opacity", "mirror")
            if (value := getattr(settings, name)) != getattr(usual, name)
        ),
        ("classes", _class_list(thresholds.classes, labels)),
        ("blur", _class_list(look.blur, labels)),
        ("hide", ",".join(settings.hide) or None),
    ]
    if feed.setup and loaded.model.task != "classify":
        options += _counting_options(feed.setup, settings.track)
    words = ["yoloscope", "run", redact(feed.text)]
    for name, value in options:
        if value is True:
            words.append(f"--{name}")
        elif value is not None and value is not False:
            text = f"{value:g}" if isinstance(value, float) else str(value)
            words += [f"--{name}={text}"] if text.startswith("-") else [f"--{name}", text]
    return words


def _model_options(options: ModelOptions) -> list[tuple[str, object]]:
    hints = options.overrides
    return [
        ("device", None if options.device.upper() == "AUTO" else options.device),
        ("precision", None if options.precision == "auto" else options.precision),
        ("input-size", None if options.input_size == "auto" else format_input_size(options.input_size)),
        ("labels", options.labels and options.labels.absolute()),
        ("anchors", options.anchors and options.anchors.absolute()),
        *((name, getattr(hints, name)) for name in ("head", "task", "fit", "color")),
        ("keypoints", _numbers(hints.keypoint_shape)),
        ("mean", _numbers(hints.mean)),
        ("scale", _numbers(hints.scale)),
    ]


def _counting_options(setup: Setup, track: bool) -> list[tuple[str, object]]:
    options: list[tuple[str, object]] = [("track", track and not setup.regions)]
    for region in setup.regions:
        coordinates = _numbers([value for point in region.points for value in point])
        options.append(("line" if isinstance(region, Line) else "zone", f"{region.name}={coordinates}"))
    is_unusual = setup.anchor_point != "center" and (track or setup.regions)
    return [*options, ("anchor-point", setup.anchor_point if is_unusual else None)]


def _numbers(values: Sequence[float] | None) -> str | None:
    return None if values is None else ",".join(f"{value:g}" for value in values)


def _class_list(ids: Collection[int] | None, labels: Sequence[str]) -> str | None:
    def word(index: int) -> str:
        return (
            labels[index]
            if index < len(labels) and plain_name(labels[index]) and "," not in labels[index]
            else str(index)
        )

    return ",".join(map(word, sorted(ids))) if ids else None
