"""The config.json and preprocessor_config.json of a Hugging Face repository."""

from collections.abc import Mapping

from yoloscope.errors import InputError
from yoloscope.model.formats.labels import labels_from
from yoloscope.model.formats.metadata.stating import stated_by
from yoloscope.model.identify.hints import Hints
from yoloscope.system.documents import as_counts, as_flag, as_mapping, as_numbers

Channels = tuple[float, ...]


def config_hints(config: Mapping[object, object], origin: str) -> Hints:
    if "id2label" not in config:
        return Hints()
    return stated_by(origin, labels=labels_from(config["id2label"], origin))


def preprocessor_hints(config: Mapping[object, object], origin: str) -> Hints:
    """Transformers computes (pixel × rescale_factor - image_mean) / image_std on RGB."""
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
