"""The one description of a pipeline: the options, and the source that they are for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from yoloscope.analytics.setup import Setup, has_same_shape, read_setup
from yoloscope.draw.look import Look
from yoloscope.errors import InputError, Notice
from yoloscope.model.identify.hints import Hints
from yoloscope.model.options import MergedClasses, ModelOptions, Thresholds
from yoloscope.option_parsers import Box
from yoloscope.options import (
    GEOMETRY_KEYS,
    OPTIONS,
    DeviceOptions,
    ModelChoice,
    OutputOptions,
    PipelineOptions,
    ReadingOptions,
    RecordingOptions,
    parse_options,
)
from yoloscope.pictures import Size
from yoloscope.regions import IgnoredArea, Line, Region, Shape, Zone, check_names
from yoloscope.sources.opening import is_camera
from yoloscope.sources.recording import VideoFile

MAX_LIVE_SOURCES = 64
MODEL_KEYS = (*ModelChoice.declared(), *DeviceOptions.declared(), *ReadingOptions.declared())
"""Pipelines that agree in these share one model."""
_DRAWN_KEYS = ("line", "zone", "ignore", "ground")
_HINT_KEYS = ("head", "task", "fit", "color", "mean", "scale")
"""The options that `Hints` has by the same names."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Config(PipelineOptions, RecordingOptions, OutputOptions):
    """A source and its options, as typed values. `parse` makes one from values as people write them."""

    source: str = ""
    """It may hold a password."""
    name: str | None = None
    """What a config file calls the camera. It stands for the source in results, events and notices."""
    clips_from: str | None = None
    """A second stream for `serve`'s clips, as a config file has it. Only `serve` fills in its variables."""
    files: tuple[VideoFile, ...] = ()
    """Those of a recording, once they have been found and put in order. `source` is then the first."""
    drawn: Setup | None = None
    """What was drawn in the window, in place of `line`, `zone`, `ignore`, `ground` and `regions`."""
    in_source_pixels: frozenset[str] = frozenset()
    """The keys of geometry that `size` does not apply to, because it came from elsewhere, such as a flag."""

    def __post_init__(self) -> None:
        if self.end is not None and self.end <= (self.start or 0):
            raise InputError("--end is not after --start.", "Give both as times from the start of the recording.")
        check_names((*self.line, *self.zone))

    def __repr__(self) -> str:
        return f"Config({self.given()})"

    @classmethod
    def parse(cls, *, source: str = "", name: str | None = None, **written: object) -> "Config":
        return cls(source=source, name=name, **parse_options(written))

    def but(self, **changes: Any) -> "Config":
        return replace(self, **changes)

    def given(self) -> dict[str, Any]:
        """Give the options that differ from their defaults."""
        config = self.with_drawn_as_options()
        values = {key: getattr(config, key) for key in OPTIONS}
        return {key: value for key, value in values.items() if value != OPTIONS[key].default}

    @property
    def counts(self) -> bool:
        return bool(self.drawn.regions if self.drawn else self.line or self.zone or self.regions)

    @property
    def tracks(self) -> bool:
        return self.track or self.counts or bool(self.drawn.ground if self.drawn else self.ground)

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """The lines, zones, ignored areas and ground that its own options give."""
        return *self.line, *self.zone, *self.ignore, *filter(None, [self.ground])

    @property
    def skips_still(self) -> bool:
        """Whether still frames are skipped. Blur must see every frame."""
        return bool(self.skip_still) and not self.blur

    def tile_size(self, network: Size) -> Size | None:
        if self.tiles is None:
            return None
        return network if self.tiles == "auto" else (self.tiles, self.tiles)

    def model_options(self) -> ModelOptions:
        facts: dict[str, Any] = {key: getattr(self, key) for key in _HINT_KEYS}
        origins = {key: f"--{key}" for key, value in facts.items() if value}
        if self.keypoints:
            facts["keypoint_shape"], origins["keypoint_shape"] = self.keypoints, "--keypoints"
            if self.task is None:
                facts["task"], origins["task"] = "pose", "--keypoints"
        return ModelOptions(
            device=self.device or "AUTO",
            precision=self.precision or "auto",
            input_size=self.input_size or "auto",
            labels=self.labels,
            anchors=self.anchors,
            overrides=Hints(**facts, origins=origins),
        )

    def thresholds(self, labels: Sequence[str], defaults: Thresholds | None = None) -> Thresholds:
        defaults, merged = defaults or Thresholds(), MergedClasses.of(self.merge, labels)
        return Thresholds(
            defaults.conf if self.conf is None else self.conf,
            defaults.iou if self.iou is None else self.iou,
            defaults.max_objects if self.max_objects is None else self.max_objects,
            None if self.classes is None else merged.ids(self.classes),
            merged if self.merge else None,
        )

    def look(self, labels: Sequence[str]) -> Look:
        changes: dict[str, Any] = dict.fromkeys(self.hide, False)
        if self.mask_opacity is not None:
            changes["mask_opacity"] = self.mask_opacity
        if self.speed_unit:
            changes["speed_unit"] = self.speed_unit
        blur = MergedClasses.of(self.merge, labels).ids(self.blur or ())
        return Look(blur=blur, mirror=self.mirror, annotate_blurred=self.annotate_blurred, **changes)

    def named_regions(self) -> tuple[Region, ...]:
        """Give the lines and zones, for their names and sides, before the source's size is known."""
        if self.drawn:
            return self.drawn.regions
        stored = read_setup(self.regions).regions if self.regions else ()
        return *stored, *self.line, *self.zone

    def setup(self, size: Size) -> Setup:
        """Give the lines, zones, ignored areas and ground on a picture of this size."""
        if self.drawn:
            return self.drawn
        self._check_shape(size)
        stored = read_setup(self.regions).for_size(size) if self.regions else Setup(size)
        setup = Setup(size, anchor_point=self.anchor_point or stored.anchor_point)
        return setup.with_shapes((*stored.shapes, *self.scaled_to(size).shapes)).checked()

    def ignored_for(self, size: Size) -> tuple[IgnoredArea, ...]:
        """Give the ignored areas on a picture of this size. Pictures in a set vary, so they may reach beyond it."""
        return self.setup(size).ignored if self.drawn or self.regions else self.scaled_to(size).ignore

    def crop_for(self, size: Size) -> Box | None:
        """Give the crop on a picture of this size."""
        if self.crop is None or self.size in (None, size):
            return self.crop
        self._check_shape(size)
        return self.scaled_to(size).crop

    def scaled_to(self, size: Size) -> "Config":
        """Move all geometry to a picture of this size, which shows the same view. Each axis is scaled by itself."""
        changes = {}
        for key in self._keys_to_scale():
            scale = OPTIONS[key].scale
            if scale and self.size and self.size != size:
                changes[key] = scale(getattr(self, key), self.size, size)
        return self.but(size=size, in_source_pixels=frozenset(), **changes)

    def shape_notice(self, size: Size) -> Notice | None:
        """Say that geometry is stretched to another shape. A camera's sub-stream is often its whole view, squeezed."""
        if self.size is None or not self._keys_to_scale() or has_same_shape(size, self.size):
            return None
        return Notice(
            f"{self._size_mismatch(self.size, size)} They are stretched to fit, which is right if it shows the same "
            "view. If it shows more or less, draw them again.",
            "warning",
        )

    def without_geometry(self) -> "Config":
        """Drop what belongs to one source: its regions, ground and crop, and its stated shape and rate."""
        defaults = {key: OPTIONS[key].default for key in GEOMETRY_KEYS}
        return self.but(regions=None, size=None, aspect=None, source_fps=None, in_source_pixels=frozenset(), **defaults)

    def with_drawn_as_options(self) -> "Config":
        """Turn what was drawn in the window into the options that give it."""
        if self.drawn is None:
            return self
        regions, anchor_point = self.drawn.regions, self.drawn.anchor_point
        config = self.but(drawn=None, regions=None, line=(), zone=(), ignore=(), ground=None, anchor_point=None)
        if not self.drawn.shapes:
            return config
        return config.scaled_to(self.drawn.size).but(
            line=tuple(region for region in regions if isinstance(region, Line)),
            zone=tuple(region for region in regions if isinstance(region, Zone)),
            ignore=self.drawn.ignored,
            ground=self.drawn.ground,
            anchor_point=None if anchor_point == "center" else anchor_point,
        )

    def _keys_to_scale(self) -> list[str]:
        replaced = _DRAWN_KEYS if self.drawn else ()
        return [key for key in GEOMETRY_KEYS if getattr(self, key) and key not in (*self.in_source_pixels, *replaced)]

    def _check_shape(self, size: Size) -> None:
        """Refuse a picture that cannot show the same view: a turned one, or a webcam's mode, which crops its sensor."""
        if self.size is None or self.shape_notice(size) is None:
            return
        is_turned = has_same_shape((size[1], size[0]), self.size)
        if is_turned or is_camera(self.source):
            way_back = "Turn the picture back" if is_turned else "Choose a camera mode of the old shape"
            raise InputError(
                f"{self._size_mismatch(self.size, size)} It shows another view.",
                f"{way_back}, or draw them again and set size = [{size[0]}, {size[1]}].",
            )

    def _size_mismatch(self, drawn_on: Size, size: Size) -> str:
        source = f"camera {self.name}" if self.name else "this source"
        return (
            f"The lines, zones or crop were drawn on a {drawn_on[0]}x{drawn_on[1]} picture, "
            f"but {source} gives {size[0]}x{size[1]}, which has another shape."
        )


def model_values(model: str | None, options: ModelOptions) -> dict[str, Any]:
    """Give the options that open a model this way from any folder."""
    return {
        "model": model,
        "device": None if options.device.upper() == "AUTO" else options.device,
        "precision": None if options.precision == "auto" else options.precision,
        "input_size": None if options.input_size == "auto" else options.input_size,
        "labels": options.labels and options.labels.absolute(),
        "anchors": options.anchors and options.anchors.absolute(),
        "keypoints": options.overrides.keypoint_shape,
        **{key: getattr(options.overrides, key) for key in _HINT_KEYS},
    }
