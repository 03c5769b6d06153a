"""Shows what a YOLO model sees.

>>> model = yoloscope.load("yolo11n-seg", device="AUTO")
>>> detections = model(bgr_picture)
>>> for result in yoloscope.run("street.mp4", model):
...     print(result.frame.time, result.detections.labels)

The names in `__all__` are the public API. Everything in the subpackages may change.
"""

import importlib
import os
from typing import TYPE_CHECKING

from yoloscope.errors import InputError, YoloscopeError

if TYPE_CHECKING:
    from yoloscope.api import Results, load, run
    from yoloscope.model.model import Model
    from yoloscope.regions import Event
    from yoloscope.results import Detections, Frame, Result

__version__ = "0.3.0"
__all__ = ["Detections", "Event", "Frame", "InputError", "Model", "Result", "Results", "YoloscopeError", "load", "run"]

# Both are read once, when OpenVINO and the hub client are imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

_HOMES = {
    "Detections": "results",
    "Event": "regions",
    "Frame": "results",
    "Model": "model.model",
    "Result": "results",
    "Results": "api",
    "load": "api",
    "run": "api",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        """Imports on first use, so that `yoloscope --help` does not wait for OpenVINO."""
        if name not in _HOMES:
            raise AttributeError(f"module 'yoloscope' has no attribute {name!r}")
        return getattr(importlib.import_module(f"yoloscope.{_HOMES[name]}"), name)
