"""The config.json and preprocessor_config.json of a Hugging Face repository."""

from collections.abc import Mapping

from yoloscope.model.formats.labels import labels_from
from yoloscope.model.formats.metadata.stating import IMAGENET_MEAN, IMAGENET_SCALE, stated_by
from yoloscope.model.identify.hints import Hints
from yoloscope.system.documents import as_counts, as_flag, as_mapping, as_numbers


def config_hints(config: Mapping[object, object], origin: str) -> Hints:
    if "id2label" not in config:
        return Hints()
    return stated_by(origin, labels=labels_from(config["id2label"], origin))


def preprocessor_hints(config: Mapping[object, object], origin: str) -> Hints:
    """Transformers computes (pixel × rescale_factor - image_mean) / image_std on RGB."""
    if not any(key in config for key in ("do_rescale", "do_normalize", "image_mean")):
        return Hints()
    factor = max(as_numbers(config.get("rescale_factor")), default=0) or 1 / 255
    divisor = 1.0 if as_flag(config.get("do_rescale")) is False else round(1 / max(factor, 1e-9), 4)
    mean: tuple[float, ...] | None = None
    scale: tuple[float, ...] = (divisor,)
    if as_flag(config.get("do_normalize")):
        mean, scale = (
            tuple(round(value * divisor, 4) for value in as_numbers(config.get(key)))
            for key in ("image_mean", "image_std")
        )
        if len(mean) not in (1, 3) or len(scale) not in (1, 3) or min(scale) <= 0:
            mean, scale = IMAGENET_MEAN, IMAGENET_SCALE
    stated_size = as_mapping(config.get("crop_size") or config.get("size"))
    size = as_counts([stated_size.get("width"), stated_size.get("height")])
    pads = as_flag(config.get("do_pad")) and "longest_edge" in stated_size and "shortest_edge" not in stated_size
    return stated_by(
        origin,
        size=size if len(size) == 2 else None,
        fit="crop" if as_flag(config.get("do_center_crop")) else "letterbox" if pads else "stretch" if size else None,
        color="rgb",
        mean=mean,
        scale=scale if min(scale) > 0 else None,
    )
