"""Which files are DETR's weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from yoloscope.model.formats.location import Location
from yoloscope.model.formats.reader import Reader

if TYPE_CHECKING:
    from yoloscope.model.export import Export


class DetrReader(Reader):
    format = "safetensors"
    suffixes = (".safetensors",)

    def read(self, location: Location) -> Export:
        from yoloscope.model.export import Export
        from yoloscope.model.formats.detr.reading import HINTS, read_detr
        from yoloscope.model.formats.metadata.gathering import gather_hints

        graph = read_detr(location)
        notes: list[str] = []
        hints, used = gather_hints(location, graph, notes)
        return Export(location.path, self.format, graph, (location.path,), hints.over(HINTS), used, tuple(notes))
