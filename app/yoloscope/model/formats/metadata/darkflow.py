"""The .meta file that darkflow saves beside a frozen graph."""

from collections.abc import Mapping

from yoloscope.model.formats.anchors import anchors_from
from yoloscope.model.formats.labels import labels_from
from yoloscope.model.formats.metadata.stating import stated_by
from yoloscope.model.identify.hints import Hints
from yoloscope.system.documents import as_counts


def darkflow_hints(meta: Mapping[object, object], origin: str) -> Hints:
    if "type" not in meta:
        return Hints()
    is_region, size = meta["type"] == "[region]", as_counts(meta.get("inp_size"))
    return stated_by(
        origin,
        task="detect",
        head="region" if is_region else None,
        labels=labels_from(meta["labels"], origin) if "labels" in meta else None,
        size=(size[1], size[0]) if len(size) == 3 else None,
        anchors=anchors_from(meta, origin) if is_region else None,
        fit="stretch",
        color="rgb",
        scale=(255.0,),
    )
