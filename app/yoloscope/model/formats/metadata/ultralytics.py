"""The metadata that Ultralytics and YOLOv5 write: in metadata.yaml, ONNX properties or a TFLite zip."""

import re
from collections.abc import Mapping

from yoloscope.errors import InputError
from yoloscope.model.formats.labels import labels_from
from yoloscope.model.formats.metadata.stating import stated_by
from yoloscope.model.identify.hints import Hints
from yoloscope.system.documents import as_counts, as_flag, as_mapping, parse_literal

_TASKS = ("detect", "segment", "pose", "obb", "classify")
_REFUSED_TASKS = {"semantic": "semantic segmentation", "semseg": "semantic segmentation", "depth": "depth estimation"}


class UnsupportedTask(InputError):
    """The metadata is sound, and names a task that has no head."""


def ultralytics_hints(metadata: Mapping[object, object], origin: str) -> Hints:
    """Values may be parsed already, or be the text of Python literals, as ONNX stores them."""
    task = _task(metadata.get("task"))
    names = _parsed(metadata.get("names"), origin)
    labels = None if names is None else labels_from(names, origin)
    strides = as_counts(metadata.get("stride"))
    if not (labels and (task or strides)):
        return stated_by(origin, task=task, labels=labels)
    size, keypoint_shape = as_counts(metadata.get("imgsz")), as_counts(metadata.get("kpt_shape"))
    end_to_end = as_flag(metadata.get("end2end"))
    holds_nms = as_flag(as_mapping(_parsed(metadata.get("args"), origin)).get("nms", metadata.get("nms")))
    is_detr = re.search(
        "rt-?detr", f"{metadata.get('head')} {metadata.get('description')}".split(" trained on")[0], re.I
    )
    # RT-DETR says that it is not end-to-end, also where it gives final objects.
    suppressed = None if task == "classify" or is_detr else holds_nms or end_to_end
    fit = "crop" if task == "classify" else "stretch" if is_detr else "letterbox"
    return stated_by(
        origin,
        task=task,
        head="classifier" if task == "classify" else "end-to-end" if suppressed else None,
        labels=labels,
        keypoint_shape=keypoint_shape if len(keypoint_shape) == 2 and task in (None, "pose") else None,
        size=(size[-1], size[0]) if len(size) in (1, 2) else None,
        stride=max(strides, default=None),
        suppressed=suppressed,
        fit=fit,
        pad=114 if fit == "letterbox" else None,
        color="rgb",
        scale=(255.0,),
    )


def _parsed(value: object, origin: str) -> object:
    return parse_literal(value, origin) if isinstance(value, str) else value


def _task(value: object) -> str | None:
    task = value.strip().lower() if isinstance(value, str) else None
    if task in _REFUSED_TASKS:
        raise UnsupportedTask(
            f"This is a {_REFUSED_TASKS[task]} model (task: {task}), which yoloscope cannot show yet.",
            f"Use a model for one of these tasks: {', '.join(_TASKS)}.",
        )
    return task if task in _TASKS else None
