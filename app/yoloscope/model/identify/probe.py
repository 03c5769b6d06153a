"""Runs a model on the CPU under any pixel conventions, to find out what it is and what it expects."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
import openvino.opset13 as ops

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.graph.input_spec import Port, static_copy
from yoloscope.model.graph.preprocess import Preprocessing, fuse
from yoloscope.model.heads.base import Outputs
from yoloscope.model.identify.hints import IMAGENET_MEAN, IMAGENET_SCALE
from yoloscope.model.letterbox import Placement, fitted_pixels, place
from yoloscope.model.runtime import cache
from yoloscope.model.runtime.core import reason
from yoloscope.model.runtime.devices import REFERENCE
from yoloscope.model.runtime.engine import DeviceError, Engine
from yoloscope.pictures import ArrayPicture, Pixels, Size
from yoloscope.system.folders import ASSETS

_IMAGENET = Preprocessing("rgb", IMAGENET_MEAN, IMAGENET_SCALE)
_KNOWN = (
    Preprocessing("rgb", scale=(255.0,)),
    Preprocessing("bgr"),
    Preprocessing("rgb"),
    Preprocessing("bgr", scale=(255.0,)),
    Preprocessing("rgb", (127.5,), (127.5,)),
    _IMAGENET,
)


def known_conventions(port: Port) -> Iterator[Preprocessing]:
    return (known for known in _KNOWN if port.channels == 3 or (known.color == "rgb" and known is not _IMAGENET))


@dataclass(frozen=True)
class Subject:
    """A picture and its main objects, whose boxes are model-labelled."""

    picture: ArrayPicture
    boxes: Mapping[str, tuple[float, ...]]
    """As xyxy, by label."""

    def from_afar(self) -> "Subject":
        """Smaller and off centre: small models miss close-ups, and a misread box cannot overlap this by luck."""
        (width, height), (left, top), ratio = self.picture.size, (240, 60), 250 / max(self.picture.size)
        small = cv2.resize(
            self.picture.bgr, (round(width * ratio), round(height * ratio)), interpolation=cv2.INTER_AREA
        )
        scene = np.full((512, 512, 3), 128, np.uint8)
        scene[top : top + small.shape[0], left : left + small.shape[1]] = small
        boxes = {
            label: tuple(edge * ratio + shift for edge, shift in zip(xyxy, (left, top) * 2, strict=True))
            for label, xyxy in self.boxes.items()
        }
        return Subject(ArrayPicture(scene), boxes)


_BUNDLED: dict[str, dict[str, tuple[float, ...]]] = {
    "astronaut": {"person": (20, 15, 365, 511), "face": (178, 63, 272, 178)},
    "coffee": {"cup": (170, 17, 411, 305)},
    "chelsea": {"cat": (0, 0, 430, 299)},
}


@functools.cache
def bundled(name: str = "astronaut") -> Subject:
    encoded = np.fromfile(ASSETS / "pictures" / f"{name}.png", np.uint8)
    return Subject(ArrayPicture(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.uint8)), _BUNDLED[name])


def subjects() -> list[Subject]:
    return [bundled(), bundled("chelsea"), *(bundled(name).from_afar() for name in _BUNDLED)]


class Probe:
    """The mean and scale are inputs of its graph, so one compilation serves every convention."""

    def __init__(self, export: Export, port: Port, size: Size) -> None:
        self.export, self.port, self.size = export, port, size
        self._samples: dict[Preprocessing, Outputs] = {}

    def key(self, *facts: object) -> str:
        return cache.key_for("CPU", "probe", self.export.identity, self.size, facts)

    @functools.cached_property
    def _engine(self) -> Engine:
        config = REFERENCE.config("latency")
        _, compiled = cache.fetch(self.key(), "CPU", config) or (None, None)
        if compiled is None:
            graph = static_copy(self.export.graph, self.port, self.size)
            mean, gain = (ops.parameter([self.port.channels], np.float32, name=name) for name in ("mean", "gain"))
            graph.add_parameters([mean, gain])
            graph = fuse(
                graph,
                self.port,
                Preprocessing("bgr"),
                self.export.output_quantisation,
                lambda pixels: ops.multiply(ops.subtract(pixels, mean), gain),
            )
            compiled = REFERENCE.compile(graph, "latency")
            cache.keep(self.key(), {}, compiled)
        return Engine(compiled, "CPU")

    @property
    def sample_placement(self) -> Placement:
        return place(bundled().picture.size, self.size, "stretch")

    def sample(self, preprocessing: Preprocessing) -> Outputs:
        """The outputs on the first bundled picture, which fills the input."""
        if preprocessing not in self._samples:
            pixels = fitted_pixels(bundled().picture, self.sample_placement, 0)
            self._samples[preprocessing] = self.run(pixels, preprocessing)
        return self._samples[preprocessing]

    def run(self, pixels: Pixels, preprocessing: Preprocessing) -> Outputs:
        """Copies of the outputs for one fitted BGR picture."""
        ordered = pixels[..., ::-1] if preprocessing.color == "rgb" and self.port.channels == 3 else pixels
        try:
            with self._engine.infer(ordered, preprocessing.mean, 1 / np.array(preprocessing.scale)) as outputs:
                return Outputs([np.nan_to_num(output, posinf=1e9, neginf=-1e9) for output in outputs])
        except (RuntimeError, DeviceError) as error:
            raise InputError(
                f"OpenVINO cannot run {self.export.path.name}: {reason(error.__cause__ or error)}",
                "Export the model again, as ONNX or OpenVINO IR.",
            ) from error
