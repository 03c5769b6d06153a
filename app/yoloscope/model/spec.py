"""Everything that is known about a model, read once, with where each fact came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from yoloscope.model.export import Export
from yoloscope.model.graph.dequantize import is_quantised
from yoloscope.model.graph.input_spec import Port, shape_of
from yoloscope.model.graph.preprocess import Preprocessing, steps_in_words
from yoloscope.model.heads.base import Head
from yoloscope.model.identify.hints import Fit
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.pictures import Picture, Pixels, Size


@dataclass(frozen=True)
class ModelSpec:
    export: Export
    port: Port
    size: Size
    """The size it was exported with."""
    stride: int
    """An input's sides are multiples of this."""
    head: Head
    labels: tuple[str, ...]
    preprocessing: Preprocessing
    fit: Fit
    pad: int
    origins: Mapping[str, str]
    notes: tuple[str, ...]

    @cached_property
    def quantised(self) -> bool:
        """Whether it can run at `int8`."""
        return is_quantised(self.export.graph)

    @property
    def weights(self) -> str:
        """The type that holds most of the weights, such as INT8."""
        counts: dict[str, int] = {}
        for node in self.export.graph.get_ops():
            if node.get_type_name() == "Constant":
                name = node.get_element_type().get_type_name()
                counts[name] = counts.get(name, 0) + node.get_byte_size() // max(node.get_element_type().size, 1)
        most = max(counts, key=lambda name: counts[name], default="f32")
        return {"i8": "INT8", "u8": "INT8", "i4": "INT4", "u4": "INT4"}.get(most, most)

    def network_input(self, picture: Picture, size: Size) -> Pixels:
        """Fit a picture into an input of `size`, in the way that this model takes it."""
        return fitted_pixels(picture, place(picture.size, size, self.fit, centred=self.head.centred), self.pad)

    def describe(self) -> dict[str, Any]:
        """What `inspect --json` prints. The input and outputs are the file's own."""
        roles = self.head.roles()
        return {
            "version": 1,
            "path": str(self.export.path),
            "format": self.export.format,
            "weights": self.weights,
            "task": self.head.task,
            "head": self.head.name,
            "needs_nms": not self.head.suppressed,
            "coordinates": "0..1" if self.head.normalised else "pixels",
            "input": {
                "shape": list(self.port.shape),
                "type": self.port.element_type,
                "layout": self.port.layout,
                "export_size": list(self.size),
                "fed_as": "u8 NHWC BGR",
            },
            "outputs": [
                {
                    "index": index,
                    "shape": list(shape_of(output)),
                    "type": output.get_element_type().get_type_name(),
                    "role": roles.get(index, "not used"),
                }
                for index, output in enumerate(self.export.graph.outputs)
            ],
            "preprocessing": {
                "fit": self.fit,
                "pad": self.pad,
                "color": self.preprocessing.color,
                "mean": list(self.preprocessing.mean),
                "scale": list(self.preprocessing.scale),
                "fused_steps": steps_in_words(self.port, self.preprocessing),
            },
            "labels": list(self.labels),
            "origins": dict(self.origins),
            "notes": list(self.notes),
        }
