"""The `metadata` of a catalog entry, whose keys docs/catalog.md lists."""

from collections.abc import Mapping

from yoloscope.model.formats.anchors import anchors_from
from yoloscope.model.formats.labels import labels_from
from yoloscope.model.formats.metadata.stating import stated_by, without
from yoloscope.model.identify.hints import Hints
from yoloscope.system.documents import as_counts, as_numbers

_ORIGIN = "the catalog"


def completed_by_catalog(hints: Hints, metadata: Mapping[str, object]) -> Hints:
    """The file knows best: its publisher may have replaced an end-to-end export by one that needs NMS."""
    listed = catalog_hints(metadata)
    return hints.over(listed if hints.suppressed in (None, bool(listed.suppressed)) else without(listed, "head"))


def catalog_hints(metadata: Mapping[str, object]) -> Hints:
    return stated_by(
        _ORIGIN,
        **{key: metadata.get(key) for key in ("task", "head", "suppressed", "fit", "pad", "color")},
        **{key: as_counts(metadata.get(key)) or None for key in ("keypoint_shape", "size")},
        **{key: as_numbers(metadata.get(key)) or None for key in ("mean", "scale")},
        labels=labels_from(metadata["labels"], _ORIGIN) if "labels" in metadata else None,
        anchors=anchors_from(metadata["anchors"], _ORIGIN) if "anchors" in metadata else None,
    )
