"""The `model_info` section of an IR's rt_info, in the terms of OpenVINO's Model API."""

from collections.abc import Mapping

from yoloscope.model.formats.labels import labels_from
from yoloscope.model.formats.metadata.stating import stated_by
from yoloscope.model.identify.hints import Hints
from yoloscope.system.documents import as_flag, as_numbers

_ORIGIN = "rt_info"
_FITS = {"fit_to_window_letterbox": "letterbox", "standard": "stretch", "crop": "crop"}


def model_info_hints(info: Mapping[str, str]) -> Hints:
    """Its pixel settings are instructions to the caller, who is assumed to hold BGR pictures."""
    words = info.get("labels", "").split()
    mean, scale, pad = (as_numbers(info.get(key)) for key in ("mean_values", "scale_values", "pad_value"))
    # One is no use without the other, so a trial settles both where either is malformed.
    if (info.get("mean_values", "").strip() and len(mean) not in (1, 3)) or (
        info.get("scale_values", "").strip() and (len(scale) not in (1, 3) or min(scale) <= 0)
    ):
        mean = scale = ()
    return stated_by(
        _ORIGIN,
        labels=labels_from([word.replace("_", " ") for word in words], _ORIGIN) if words else None,
        fit=_FITS.get(info.get("resize_type", "")),
        pad=int(pad[0]) if len(pad) == 1 and 0 <= pad[0] <= 255 else None,
        color="rgb" if as_flag(info.get("reverse_input_channels")) else None,
        mean=mean or None,
        scale=scale or None,
    )
