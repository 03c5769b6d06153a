"""Which files are a darknet model: a .weights and its .cfg."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.model.formats.location import Location, partner
from yoloscope.model.formats.reader import Reader
from yoloscope.model.formats.sniff import refuse_other_kind, refuse_placeholder

if TYPE_CHECKING:
    from yoloscope.model.export import Export


class DarknetReader(Reader):
    format = "darknet"
    suffixes = (".weights",)
    partner_suffixes = (".cfg",)

    def locate(self, path: Path, neighbours: tuple[Path, ...]) -> Location:
        is_cfg = path.suffix.lower() == ".cfg"
        other = _other_half(path, ".weights" if is_cfg else ".cfg", neighbours)
        refuse_placeholder(other)
        refuse_other_kind(other)
        return Location(path, other, neighbours) if is_cfg else Location(other, path, neighbours)

    def read(self, location: Location) -> Export:
        from yoloscope.model.export import Export
        from yoloscope.model.formats.darknet.reading import read_darknet

        assert location.weights
        graph, hints = read_darknet(location.path, location.weights)
        files = location.path, location.weights
        return Export(location.path, self.format, graph, files, hints, resizable=True, raw_logits=True)


def _other_half(path: Path, suffix: str, neighbours: Sequence[Path]) -> Path:
    """Training saves `name_best.weights` or `name_9000.weights` for `name.cfg`, so the names may differ."""
    stem = path.stem.lower()
    others = [other for other in neighbours if other.suffix.lower() == suffix and other.is_file()]
    if suffix == ".cfg":
        related = sorted((cfg for cfg in others if stem.startswith(cfg.stem.lower())), key=lambda cfg: -len(cfg.stem))
    else:
        endings = ("", "_best", "_final", "_last")
        related = [other for ending in endings for other in others if other.stem.lower() == stem + ending]
    if not related and len(others) != 1:
        return partner(path, suffix, "network" if suffix == ".cfg" else "weights", neighbours)
    return (related or others)[0]
