"""What to keep, draw and count, as the user put it, before a model and a source give it meaning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yoloscope.errors import InputError
from yoloscope.model.options import Thresholds, class_ids
from yoloscope.regions import AnchorPoint, Region
from yoloscope.results import Size

if TYPE_CHECKING:
    from yoloscope.analytics.counting import Analysis
    from yoloscope.draw.look import Look

OVERLAYS = ("boxes", "masks", "labels", "scores", "skeletons", "trails", "regions")


@dataclass(frozen=True)
class Choices:
    """None is the default. Making one checks all that can be checked without a model or a source."""

    conf: float | None = None
    iou: float | None = None
    max_objects: int | None = None
    classes: str | None = None
    hide: tuple[str, ...] = ()
    blur: str | None = None
    mask_opacity: float | None = None
    mirror: bool = False
    track: bool = False
    lines: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    regions_file: Path | None = None
    anchor_point: AnchorPoint | None = None

    def __post_init__(self) -> None:
        self._numbers(Thresholds())
        if unknown := [word for word in self.hide if word not in OVERLAYS]:
            raise InputError(f"--hide does not know '{unknown[0]}'.", f"Choose from {', '.join(OVERLAYS)}.")
        if self.mask_opacity is not None and not 0 <= self.mask_opacity <= 1:
            raise InputError(f"--mask-opacity is {self.mask_opacity:g}.", "Give a number from 0 to 1.")
        if self.counts:
            self.regions(None)

    @property
    def counts(self) -> bool:
        return bool(self.lines or self.zones or self.regions_file)

    @property
    def tracks(self) -> bool:
        return self.track or self.counts

    def _numbers(self, defaults: Thresholds) -> Thresholds:
        given: dict[str, Any] = {"conf": self.conf, "iou": self.iou, "max_objects": self.max_objects}
        return replace(defaults, **{name: value for name, value in given.items() if value is not None})

    def thresholds(self, labels: Sequence[str], defaults: Thresholds | None = None) -> Thresholds:
        classes = None if self.classes is None else class_ids(self.classes, labels)
        return replace(self._numbers(defaults or Thresholds()), classes=classes)

    def look(self, labels: Sequence[str]) -> Look:
        from yoloscope.draw.look import Look

        changes: dict[str, Any] = dict.fromkeys(self.hide, False)
        if self.mask_opacity is not None:
            changes["mask_opacity"] = self.mask_opacity
        if self.blur is not None:
            changes["blur"] = class_ids(self.blur, labels)
        return Look(mirror=self.mirror, **changes)

    def regions(self, size: Size | None) -> tuple[list[Region], AnchorPoint]:
        """The lines and zones for a source of this size. With None they are only parsed."""
        from yoloscope.analytics.rules import check_names, check_region, parse_line, parse_zone
        from yoloscope.analytics.setup import read_setup

        regions: list[Region] = [parse_line(text, f"line {n}") for n, text in enumerate(self.lines, 1)]
        regions += [parse_zone(text, f"zone {n}") for n, text in enumerate(self.zones, 1)]
        anchor_point = self.anchor_point
        if self.regions_file:
            setup = read_setup(self.regions_file)
            regions = [*(setup.for_size(size) if size else setup).regions, *regions]
            anchor_point = anchor_point or setup.anchor_point
        check_names(tuple(regions))
        for region in regions if size else ():
            assert size
            check_region(region, size)
        return regions, anchor_point or "center"

    def analysis(self, size: Size | None) -> Analysis | None:
        if not self.tracks:
            return None
        from yoloscope.analytics.counting import Analysis

        return Analysis(*self.regions(size))
