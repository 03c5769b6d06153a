"""The metadata.yaml beside an IR that yoloscope wrote.

Ultralytics' keys imply RGB in 0..1 and cannot name a head or anchors, so those facts have a section of their own. It
counts only for a graph that carries our mark, and so cannot leak onto another model in the same folder.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal

import msgspec
import openvino as ov

from yoloscope.model.export import Export
from yoloscope.model.formats.anchors import anchors_from
from yoloscope.model.formats.labels import labels_from
from yoloscope.model.graph.preprocess import Preprocessing
from yoloscope.model.identify.hints import Anchors, Color, Fit, Hints, stated_by
from yoloscope.model.spec import ModelSpec
from yoloscope.results import Task
from yoloscope.system.documents import as_flag, as_mapping, as_numbers, read_document
from yoloscope.system.schema import complaint

FILE_NAME = "metadata.yaml"
_SECTION = "yoloscope"
_ULTRALYTICS_PIXELS = Preprocessing("rgb", (0.0,), (255.0,))

_Count = Annotated[int, msgspec.Meta(ge=1, le=65_536)]
_Channels = tuple[Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)], ...]


class _OwnSection(msgspec.Struct, omit_defaults=True):
    """Apart from the version, its keys are those of `Hints`."""

    version: Literal[1]
    task: Task | None = None
    head: str | None = None
    suppressed: bool | None = None
    keypoint_shape: tuple[_Count, _Count] | None = None
    size: tuple[_Count, _Count] | None = None
    stride: _Count | None = None
    fit: Fit | None = None
    pad: Annotated[int, msgspec.Meta(ge=0, le=255)] | None = None
    color: Color | None = None
    mean: _Channels | None = None
    scale: _Channels | None = None
    anchors: Any = None

    def __post_init__(self) -> None:
        if any(values is not None and len(values) not in (1, 3) for values in (self.mean, self.scale)):
            raise ValueError("The mean and the scale each need one number or three")
        if not all(self.scale or ()):
            raise ValueError("The scale cannot be zero")


def mark(graph: ov.Model) -> None:
    graph.set_rt_info(FILE_NAME, [_SECTION, "metadata"])


def metadata_text(spec: ModelSpec, keypoint_shape: tuple[int, int] | None, anchors: Anchors | None) -> str:
    import yaml

    head, pixels = spec.head, spec.preprocessing
    # A stated task makes an NCHW graph's coordinates count as pixels.
    task = None if head.normalised and spec.port.layout == "NCHW" and head.task == "detect" else head.task
    own = _OwnSection(
        version=1,
        task=task,
        head=head.name,
        suppressed=head.suppressed,
        keypoint_shape=keypoint_shape,
        size=spec.size,
        stride=spec.stride,
        fit=spec.fit,
        pad=spec.pad,
        color=pixels.color,
        mean=pixels.mean,
        scale=pixels.scale,
        anchors=anchors and _anchor_fields(anchors),
    )
    common: dict[str, Any] = {}
    if spec.export.hints.task == head.task and pixels == _ULTRALYTICS_PIXELS:  # other tools can then read it too
        common = {"task": task, "stride": spec.stride, "batch": 1, "imgsz": list(spec.size[::-1])}
        common |= {"kpt_shape": keypoint_shape and list(keypoint_shape), "end2end": head.suppressed or None}
    document = {**_stated(common), _SECTION: msgspec.to_builtins(own), "names": dict(enumerate(spec.labels)) or None}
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
    section, names = dict(as_mapping(as_mapping(document).get(_SECTION))), as_mapping(document).get("names")
    if not section:
        return Hints()
    for key in ("mean", "scale"):  # people who edit it write `scale: 255` and `suppressed: yes`
        if key in section:
            section[key] = as_numbers(section[key])
    suppressed = as_flag(section.get("suppressed"))
    if suppressed is not None:
        section["suppressed"] = suppressed
    try:
        facts = msgspec.structs.asdict(msgspec.convert(section, _OwnSection, strict=False))  # YAML's scalars are text
    except msgspec.ValidationError as error:
        later = section.get("version", "1") != "1"
        raise complaint(error, FILE_NAME, "Update yoloscope." if later else "Correct it, or remove it.") from None
    del facts["version"]
    facts["anchors"] = None if facts["anchors"] is None else anchors_from(facts["anchors"], FILE_NAME)
    return stated_by(FILE_NAME, **facts, labels=None if names is None else labels_from(names, FILE_NAME))
