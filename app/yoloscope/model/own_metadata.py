"""The metadata.yaml beside an IR that yoloscope wrote.

Ultralytics' keys imply RGB in 0..1 and cannot name a head or anchors, so those facts have a section of their own. It
counts only for a graph that carries our mark, and so cannot leak onto another model in the same folder.
"""

from dataclasses import replace
from typing import Any, get_args

import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.formats.anchors import anchors_from
from yoloscope.model.formats.labels import labels_from
from yoloscope.model.formats.metadata.stating import stated_by
from yoloscope.model.graph.preprocess import Preprocessing
from yoloscope.model.identify.hints import Anchors, Color, Fit, Hints
from yoloscope.model.spec import ModelSpec
from yoloscope.results import Task
from yoloscope.system.documents import as_counts, as_flag, as_mapping, as_numbers, read_document

VERSION = 1
FILE_NAME = "metadata.yaml"
_SECTION = "yoloscope"
_ULTRALYTICS_PIXELS = Preprocessing("rgb", (0.0,), (255.0,))


def mark(graph: ov.Model) -> None:
    graph.set_rt_info(FILE_NAME, [_SECTION, "metadata"])


def metadata_text(spec: ModelSpec, keypoint_shape: tuple[int, int] | None, anchors: Anchors | None) -> str:
    import yaml

    head, pixels = spec.head, spec.preprocessing
    # A stated task makes an NCHW graph's coordinates count as pixels.
    task = None if head.normalised and spec.port.layout == "NCHW" and head.task == "detect" else head.task
    own = {
        "version": VERSION,
        "task": task,
        "head": head.name,
        "suppressed": head.suppressed,
        "keypoint_shape": keypoint_shape and list(keypoint_shape),
        "size": list(spec.size),
        "stride": spec.stride,
        "fit": spec.fit,
        "pad": spec.pad,
        "color": pixels.color,
        "mean": list(pixels.mean),
        "scale": list(pixels.scale),
        "anchors": anchors and _anchor_fields(anchors),
    }
    common: dict[str, Any] = {}
    if spec.export.hints.task == head.task and pixels == _ULTRALYTICS_PIXELS:  # other tools can then read it too
        common = {"task": task, "stride": spec.stride, "batch": 1, "imgsz": list(spec.size[::-1])}
        common |= {"kpt_shape": keypoint_shape and list(keypoint_shape), "end2end": head.suppressed or None}
    document = {**_stated(common), _SECTION: _stated(own), "names": dict(enumerate(spec.labels)) or None}
    return yaml.safe_dump(_stated(document), allow_unicode=True, sort_keys=False)


def _stated(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _anchor_fields(anchors: Anchors) -> dict[str, Any]:
    by_stride = {stride: [list(pair) for pair in pairs] for stride, pairs in (anchors.by_stride or {}).items()}
    sizes: dict[str, Any] = {"anchors_by_stride": by_stride} if by_stride else {"anchors": [*map(list, anchors.sizes)]}
    return _stated({**sizes, "unit": anchors.unit, "xy_scales": dict(anchors.xy_scales), "squared": anchors.squared})


def with_own_metadata(export: Export) -> Export:
    """The export, with what our section says if the graph is one of ours."""
    if not export.graph.has_rt_info([_SECTION, "metadata"]):
        return export
    path = export.path.with_name(FILE_NAME)
    if not path.is_file():
        return replace(export, notes=(*export.notes, f"{FILE_NAME} is missing: keep it beside {export.path.name}."))
    return replace(export, hints=own_hints(read_document(path)).over(export.hints))


def own_hints(document: object) -> Hints:
    own, names = as_mapping(as_mapping(document).get(_SECTION)), as_mapping(document).get("names")
    if not own:
        return Hints()
    if as_counts(own.get("version")) != (VERSION,):
        raise InputError(f"{FILE_NAME} was written by another version of yoloscope.", "Update yoloscope.")

    def checked(name: str, value: object) -> object:
        if name in own and value is None:
            raise InputError(f"In {FILE_NAME}, {name} has a value that cannot be used.", "Correct it, or remove it.")
        return value

    def word(name: str, allowed: object) -> object:
        return checked(name, own.get(name) if own.get(name) in get_args(allowed) else None)

    def counts(name: str, length: int) -> Any:
        return checked(name, found if len(found := as_counts(own.get(name))) == length else None)

    mean, scale, pad = (as_numbers(own.get(name)) for name in ("mean", "scale", "pad"))
    return stated_by(
        FILE_NAME,
        task=word("task", Task),
        head=checked("head", own.get("head") if isinstance(own.get("head"), str) else None),
        suppressed=checked("suppressed", as_flag(own.get("suppressed"))),
        labels=None if names is None else labels_from(names, FILE_NAME),
        keypoint_shape=counts("keypoint_shape", 2),
        size=counts("size", 2),
        stride=max(counts("stride", 1) or (), default=None),
        fit=word("fit", Fit),
        pad=checked("pad", int(pad[0]) if len(pad) == 1 and 0 <= pad[0] <= 255 else None),
        color=word("color", Color),
        mean=checked("mean", mean if len(mean) in (1, 3) else None),
        scale=checked("scale", scale if len(scale) in (1, 3) and all(scale) else None),
        anchors=anchors_from(own["anchors"], FILE_NAME) if "anchors" in own else None,
    )
