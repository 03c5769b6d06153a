"""What a checkpoint remembers of its training: the classes, and the pictures that it was given."""

from contextlib import suppress
from typing import Any

from yoloscope.errors import InputError
from yoloscope.model.formats.labels import labels_from
from yoloscope.model.formats.pytorch.outputs import Ending
from yoloscope.model.formats.pytorch.tensors import Tensors
from yoloscope.model.formats.pytorch.unpickling import Instance
from yoloscope.model.identify.hints import Hints, stated_by
from yoloscope.model.letterbox import round_up
from yoloscope.option_parsers import MAX_INPUT_SIDE
from yoloscope.pictures import Size

_ORIGIN = "the checkpoint"
_LEAST_STRIDE = 32
_CLASSIFIER_SIZE = (224, 224)
_NORMALIZE = "torchvision.transforms.transforms.Normalize"


def channel_count(network: Instance) -> int:
    definition = _fields(network.attributes.get("yaml"))
    counts = (definition.get(key) for key in ("channels", "ch"))
    return next((count for count in counts if isinstance(count, int) and 0 < count < 1 << 16), 3)


def training_hints(content: object, network: Instance, ending: Ending, tensors: Tensors, notes: list[str]) -> Hints:
    head, stride = ending.head, max(ending.stride, _LEAST_STRIDE)
    is_classifier = head.task == "classify"
    size = _size(content, network)
    mean, scale = _normalisation(network, tensors) if is_classifier else (None, None)
    hints = stated_by(
        _ORIGIN,
        task=head.task,
        head=head.name,
        labels=_labels(network, notes),
        keypoint_shape=ending.keypoint_shape,
        size=size and (round_up(size[0], stride), round_up(size[1], stride)),
        stride=stride,
        suppressed=head.suppressed,
        fit="crop" if is_classifier else "letterbox",
        pad=None if is_classifier else 114,
        color="rgb",
        mean=mean,
        scale=scale or (255.0,),
    )
    return hints.over(stated_by("the default", size=_CLASSIFIER_SIZE)) if is_classifier else hints


def _fields(value: object) -> dict[object, object]:
    """Of a dict, or of a namespace that stands for one."""
    return value.attributes if isinstance(value, Instance) else value if isinstance(value, dict) else {}


def _size(content: object, network: Instance) -> Size | None:
    """Ultralytics keeps its options in two places. The yolov5 repository has them under `opt`, since 6.2."""
    for options in (_fields(content).get("train_args"), network.attributes.get("args"), _fields(content).get("opt")):
        stated = _fields(options).get("imgsz")
        sides: list[Any] = list(stated) if isinstance(stated, list | tuple) else [stated]
        if len(sides) in (1, 2) and all(isinstance(side, int) and 0 < side <= MAX_INPUT_SIDE for side in sides):
            return sides[-1], sides[0]
    return None


def _labels(network: Instance, notes: list[str]) -> tuple[str, ...] | None:
    names = network.attributes.get("names")
    if not isinstance(names, dict | list | tuple):
        return None
    if not all(isinstance(name, str | int | float) for name in (names.values() if isinstance(names, dict) else names)):
        notes.append("The checkpoint's class names are not text, and are passed over.")
        return None
    try:
        return labels_from(names, _ORIGIN)
    except InputError as error:
        notes.append(f"The checkpoint's class names are passed over. {error.cause}")
        return None


def _normalisation(network: Instance, tensors: Tensors) -> tuple[tuple[float, ...] | None, tuple[float, ...] | None]:
    """A classifier keeps its torchvision transforms. Older ones subtract ImageNet's mean there."""
    steps = _fields(network.attributes.get("transforms")).get("transforms")
    for step in steps if isinstance(steps, list) else ():
        if isinstance(step, Instance) and step.kind == _NORMALIZE:
            with suppress(ValueError, TypeError, OverflowError):
                mean, scale = (_of_255(step.attributes.get(name), tensors) for name in ("mean", "std"))
                if all(len(values) in (1, channel_count(network)) for values in (mean, scale)) and min(scale) > 0:
                    return mean, scale
    return None, None


def _of_255(stated: object, tensors: Tensors) -> tuple[float, ...]:
    fractions = stated if isinstance(stated, list | tuple) else tensors.values(stated).ravel()[:4].tolist()
    values = tuple(round(float(fraction) * 255, 3) for fraction in fractions)
    return values[:1] if len(set(values)) == 1 else values
