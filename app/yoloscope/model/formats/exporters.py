"""Turns the metadata of each exporter, and of the catalog, into hints."""

import re
from collections.abc import Mapping

from yoloscope.errors import InputError
from yoloscope.model.formats.anchors import anchors_from
from yoloscope.model.formats.labels import labels_from
from yoloscope.model.identify.hints import Hints, stated_by, without
from yoloscope.system.documents import as_counts, as_flag, as_mapping, as_numbers, parse_literal

_TASKS = ("detect", "segment", "pose", "obb", "classify")
_REFUSED_TASKS = {"semantic": "semantic segmentation", "semseg": "semantic segmentation", "depth": "depth estimation"}

_RT_INFO = "rt_info"
_CATALOG = "the catalog"
_FITS = {"fit_to_window_letterbox": "letterbox", "standard": "stretch", "crop": "crop"}

Channels = tuple[float, ...]


class UnsupportedTask(InputError):
    """The metadata is sound, and names a task that has no head."""


def ultralytics_hints(metadata: Mapping[object, object], origin: str) -> Hints:
    """Read what Ultralytics and YOLOv5 write in metadata.yaml, ONNX properties or a TFLite zip.

    Values may be parsed already, or be the text of Python literals, as ONNX stores them.
    """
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


def model_info_hints(info: Mapping[str, str]) -> Hints:
    """Read the `model_info` section of an IR's rt_info, in the terms of OpenVINO's Model API.

    Its pixel settings are instructions to the caller, who is assumed to hold BGR pictures.
    """
    words = info.get("labels", "").split()
    mean, scale, pad = (as_numbers(info.get(key)) for key in ("mean_values", "scale_values", "pad_value"))
    # One is no use without the other, so a trial settles both where either is malformed.
    if (info.get("mean_values", "").strip() and len(mean) not in (1, 3)) or (
        info.get("scale_values", "").strip() and (len(scale) not in (1, 3) or min(scale) <= 0)
    ):
        mean = scale = ()
    return stated_by(
        _RT_INFO,
        labels=labels_from([word.replace("_", " ") for word in words], _RT_INFO) if words else None,
        fit=_FITS.get(info.get("resize_type", "")),
        pad=int(pad[0]) if len(pad) == 1 and 0 <= pad[0] <= 255 else None,
        color="rgb" if as_flag(info.get("reverse_input_channels")) else None,
        mean=mean or None,
        scale=scale or None,
    )


def config_hints(config: Mapping[object, object], origin: str) -> Hints:
    """Read the config.json of a Hugging Face repository."""
    if "id2label" not in config:
        return Hints()
    return stated_by(origin, labels=labels_from(config["id2label"], origin))


def preprocessor_hints(config: Mapping[object, object], origin: str) -> Hints:
    """Read a preprocessor_config.json, which means (pixel × rescale_factor - image_mean) / image_std on RGB."""
    if not any(key in config for key in ("do_rescale", "do_normalize", "image_mean")):
        return Hints()
    mean, scale = _mean_and_scale(config, origin)
    stated_size = as_mapping(config.get("crop_size") or config.get("size"))
    size = as_counts([stated_size.get("width"), stated_size.get("height")])
    pads = as_flag(config.get("do_pad")) and "longest_edge" in stated_size and "shortest_edge" not in stated_size
    return stated_by(
        origin,
        size=size if len(size) == 2 else None,
        fit="crop" if as_flag(config.get("do_center_crop")) else "letterbox" if pads else "stretch" if size else None,
        color="rgb",
        mean=mean,
        scale=scale,
    )


def _mean_and_scale(config: Mapping[object, object], origin: str) -> tuple[Channels | None, Channels | None]:
    """Neither where the file leaves them to its processor class, whose defaults differ."""

    def numbers(key: str, least: float) -> Channels:
        values = as_numbers(config[key])
        if len(values) not in (1, 3) or not least <= min(values) <= max(values) <= 255:
            raise InputError(f"In {origin}, {key} is not a usable number, or three.", "Correct it.")
        return values

    divisor = 255.0
    if as_flag(config.get("do_rescale")) is False:
        divisor = 1.0
    elif config.get("rescale_factor") is not None:
        divisor = 1 / numbers("rescale_factor", 1e-6)[0]
    normalises, given = as_flag(config.get("do_normalize")), [config.get(key) for key in ("image_mean", "image_std")]
    if normalises is False or (normalises is None and given == [None, None]):
        return None, (round(divisor, 4),)
    if not normalises or None in given:
        return None, None
    mean, scale = numbers("image_mean", -255), numbers("image_std", 1e-2)
    return tuple(round(value * divisor, 4) for value in mean), tuple(round(value * divisor, 6) for value in scale)


def darkflow_hints(meta: Mapping[object, object], origin: str) -> Hints:
    """Read the .meta file that darkflow saves beside a frozen graph."""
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


def completed_by_catalog(hints: Hints, metadata: Mapping[str, object]) -> Hints:
    """Fill the file's gaps from the catalog. Its publisher may have replaced it by an export that needs NMS."""
    listed = catalog_hints(metadata)
    return hints.over(listed if hints.suppressed in (None, bool(listed.suppressed)) else without(listed, "head"))


def catalog_hints(metadata: Mapping[str, object]) -> Hints:
    """Read the `metadata` of a catalog entry, whose keys docs/catalog.md lists."""
    return stated_by(
        _CATALOG,
        **{key: metadata.get(key) for key in ("task", "head", "suppressed", "fit", "pad", "color")},
        **{key: as_counts(metadata.get(key)) or None for key in ("keypoint_shape", "size")},
        **{key: as_numbers(metadata.get(key)) or None for key in ("mean", "scale")},
        labels=labels_from(metadata["labels"], _CATALOG) if "labels" in metadata else None,
        anchors=anchors_from(metadata["anchors"], _CATALOG) if "anchors" in metadata else None,
    )
