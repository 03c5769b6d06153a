"""Builds DETR (Carion et al., 2020) from a safetensors file, as Hugging Face Transformers 4 saves it.

It is a bottleneck ResNet, a transformer, and a class and a box for each query. Depths and widths come from the weights.
Nothing holds the picture's size, so the graph can be reshaped.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino import opset1
from safetensors import SafetensorError, safe_open

from yoloscope.errors import InputError
from yoloscope.model.export import Export
from yoloscope.model.formats.building import constant, finish, fold_batch_norm
from yoloscope.model.formats.files import Location, cut_off
from yoloscope.model.formats.metadata import with_metadata
from yoloscope.model.identify.hints import IMAGENET_MEAN, IMAGENET_SCALE, stated_by
from yoloscope.pictures import Floats
from yoloscope.system.documents import as_counts, as_mapping, read_bytes, read_document

_TELLTALE = "model.query_position_embeddings.weight"
_CONFIG = {"model_type": "detr", "dilation": False, "activation_function": "relu", "position_embedding_type": "sine"}
_REMEDY = "Of safetensors files, only DETR with a ResNet-50 or -101 can be built. Export other models as ONNX."

# It was trained with short sides of 480 to 800 pixels. A 4:3 picture gets the low end of that, for speed.
HINTS = stated_by(
    "DETR's design",
    task="detect",
    head="queries",
    size=(640, 640),
    stride=32,
    suppressed=True,
    fit="stretch",
    color="rgb",
    mean=IMAGENET_MEAN,
    scale=IMAGENET_SCALE,
)

_BACKBONE = "model.backbone.conv_encoder.model"
_WAVELENGTH_RANGE = 10_000


def read_detr(format_name: str, location: Location) -> Export:
    """Outputs: logits [1, queries, classes + 1], the last meaning "nothing", and cxcywh boxes in 0..1."""
    name, config = location.path.name, _config(location)
    for key, usual in _CONFIG.items():
        if config.get(key, usual) != usual:
            raise InputError(f"{name} cannot be built: its config.json has {key} = {str(config[key])[:40]}.", _REMEDY)
    weights = _read_weights(location.path)
    try:
        graph = Detr(weights, heads=max(as_counts(config.get("encoder_attention_heads")), default=8)).build()
    except KeyError as missing:
        raise InputError(f"{name} is not a plain DETR: it lacks {missing.args[0]}.", _REMEDY) from None
    except (RuntimeError, ValueError, TypeError):
        raise InputError(f"{name} is not a plain DETR: the shapes of its weights do not fit.", _REMEDY) from None
    if weights:
        raise InputError(f"{name} is not a plain DETR: it also holds {next(iter(weights))[:80]}.", _REMEDY)
    return with_metadata(Export(location.path, format_name, graph, (location.path,), HINTS), location)


def _config(location: Location) -> Mapping[object, object]:
    path = location.beside("config.json")
    try:
        return as_mapping(read_document(path)) if path else {}
    except InputError:
        return {}  # Gathering the hints reads it again, and notes the fault.


def _read_weights(path: Path) -> dict[str, Floats]:
    try:
        with safe_open(path, "numpy") as file:
            names = [name for name in file.keys() if not name.endswith("num_batches_tracked")]  # noqa: SIM118
            if _TELLTALE not in names:
                raise InputError(f"{path.name} holds the weights of a network that yoloscope does not know.", _REMEDY)
            return {name: np.asarray(file.get_tensor(name), np.float32) for name in names}
    except (TypeError, AttributeError):
        raise InputError(f"{path.name} has weights of a type other than f32 or f16.", "Save them as f32.") from None
    except (SafetensorError, OSError):
        if read_bytes(path, 10)[8:] == b'{"':
            raise cut_off(path) from None
        raise InputError(f"{path.name} is damaged, or is no safetensors file.", "Download it again.") from None


class Detr:
    """Takes each tensor out of `weights` as it uses it. One that is missing raises KeyError."""

    def __init__(self, weights: dict[str, Floats], heads: int) -> None:
        self._weights = weights
        self._heads = heads
        self._width = len(weights["model.input_projection.bias"])

    def build(self) -> ov.Model:
        picture = ops.parameter([1, 3, -1, -1], ov.Type.f32)
        features = self._backbone(picture)
        kernel, bias = (self._weights.pop(f"model.input_projection.{part}") for part in ("weight", "bias"))
        flat = ops.reshape(_convolve(features, kernel, bias), [1, self._width, -1], special_zero=False)
        positions = self._positions(features)
        queries = self._decoder(self._encoder(ops.transpose(flat, [0, 2, 1]), positions), positions)
        boxes = ops.relu(self._linear(queries, "bbox_predictor.layers.0"))
        boxes = ops.relu(self._linear(boxes, "bbox_predictor.layers.1"))
        boxes = ops.sigmoid(self._linear(boxes, "bbox_predictor.layers.2"))
        logits = self._linear(queries, "class_labels_classifier")
        return finish("detr", picture, [("logits", logits), ("pred_boxes", boxes)])

    def _backbone(self, picture: ov.Node) -> ov.Node:
        node = ops.relu(self._normed_convolution(picture, f"{_BACKBONE}.conv1", f"{_BACKBONE}.bn1", stride=2))
        node = opset1.max_pool(node, [2, 2], [1, 1], [1, 1], [3, 3])
        for stage in (1, 2, 3, 4):
            for place, block in enumerate(self._repeats(f"{_BACKBONE}.layer{stage}", "conv1.weight")):
                node = self._bottleneck(node, block, stride=2 if stage > 1 and place == 0 else 1)
        return node

    def _bottleneck(self, node: ov.Node, block: str, stride: int) -> ov.Node:
        branch = ops.relu(self._normed_convolution(node, f"{block}.conv1", f"{block}.bn1"))
        branch = ops.relu(self._normed_convolution(branch, f"{block}.conv2", f"{block}.bn2", stride))
        branch = self._normed_convolution(branch, f"{block}.conv3", f"{block}.bn3")
        if f"{block}.downsample.0.weight" in self._weights:
            node = self._normed_convolution(node, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        return ops.relu(ops.add(branch, node))

    def _normed_convolution(self, node: ov.Node, convolution: str, norm: str, stride: int = 1) -> ov.Node:
        statistics = (self._weights.pop(f"{norm}.{part}") for part in ("weight", "bias", "running_mean", "running_var"))
        return _convolve(node, *fold_batch_norm(self._weights.pop(f"{convolution}.weight"), *statistics), stride)

    def _positions(self, features: ov.Node) -> ov.Node:
        """[1, cells, width]: waves over the rows in half of the channels, then over the columns in the rest."""
        half = np.arange(self._width // 2)
        frequencies = 2 * math.pi / _WAVELENGTH_RANGE ** (2 * (half // 2) / len(half))
        shape = ops.convert(ops.shape_of(features), ov.Type.f32)
        zero, one = ops.constant(np.float32(0)), ops.constant(np.float32(1))

        def angles(axis: int, layout: list[int], per_channel: Floats) -> ov.Node:
            cells = ops.gather(shape, axis, 0)
            fractions = ops.divide(ops.add(ops.range(zero, cells, one, "f32"), one), cells)
            return ops.multiply(ops.reshape(fractions, layout, special_zero=False), constant(per_channel))

        rows = angles(2, [-1, 1, 1], np.pad(frequencies, (0, len(half))))
        columns = angles(3, [1, -1, 1], np.pad(frequencies, (len(half), 0)))
        odd_ones_are_cosines = constant(np.tile(half % 2 * math.pi / 2, 2))
        waves = ops.sin(ops.add(ops.add(rows, columns), odd_ones_are_cosines))
        return ops.reshape(waves, [1, -1, self._width], special_zero=False)

    def _encoder(self, cells: ov.Node, positions: ov.Node) -> ov.Node:
        for layer in self._repeats("model.encoder.layers", "fc1.weight"):
            placed = ops.add(cells, positions)
            cells = self._attend(f"{layer}.self_attn", cells, placed, placed, cells)
            cells = self._feed_forward(layer, cells)
        return cells

    def _decoder(self, memory: ov.Node, positions: ov.Node) -> ov.Node:
        embeddings = self._weights.pop("model.query_position_embeddings.weight")[np.newaxis]
        queries, slots = constant(np.zeros_like(embeddings)), constant(embeddings)
        placed_memory = ops.add(memory, positions)
        for layer in self._repeats("model.decoder.layers", "fc1.weight"):
            placed = ops.add(queries, slots)
            queries = self._attend(f"{layer}.self_attn", queries, placed, placed, queries)
            queries = self._attend(f"{layer}.encoder_attn", queries, ops.add(queries, slots), placed_memory, memory)
            queries = self._feed_forward(layer, queries)
        return self._layer_norm(queries, "model.decoder.layernorm")

    def _attend(self, name: str, residual: ov.Node, query: ov.Node, key: ov.Node, value: ov.Node) -> ov.Node:
        head_width = self._width // self._heads

        def by_head(node: ov.Node, projection: str) -> ov.Node:
            split = ops.reshape(self._linear(node, f"{name}.{projection}"), [0, 0, self._heads, head_width], True)
            return ops.transpose(split, [0, 2, 1, 3])

        scaled = ops.multiply(by_head(query, "q_proj"), constant([head_width**-0.5]))
        attention = ops.softmax(ops.matmul(scaled, by_head(key, "k_proj"), False, True), 3)
        mixed = ops.transpose(ops.matmul(attention, by_head(value, "v_proj"), False, False), [0, 2, 1, 3])
        update = self._linear(ops.reshape(mixed, [0, 0, self._width], special_zero=True), f"{name}.out_proj")
        return self._layer_norm(ops.add(residual, update), f"{name}_layer_norm")

    def _feed_forward(self, layer: str, node: ov.Node) -> ov.Node:
        update = self._linear(ops.relu(self._linear(node, f"{layer}.fc1")), f"{layer}.fc2")
        return self._layer_norm(ops.add(node, update), f"{layer}.final_layer_norm")

    def _linear(self, node: ov.Node, name: str) -> ov.Node:
        return ops.add(ops.matmul(node, self._take(f"{name}.weight"), False, True), self._take(f"{name}.bias"))

    def _layer_norm(self, node: ov.Node, name: str) -> ov.Node:
        normal = ops.mvn(node, ops.constant([2]), normalize_variance=True, eps=1e-5, eps_mode="inside_sqrt")
        return ops.add(ops.multiply(normal, self._take(f"{name}.weight")), self._take(f"{name}.bias"))

    def _take(self, name: str) -> ov.Node:
        return constant(self._weights.pop(name))

    def _repeats(self, prefix: str, member: str) -> Iterator[str]:
        """prefix.0, prefix.1 and on, while there are weights for them."""
        names = (f"{prefix}.{place}" for place in itertools.count())
        return itertools.takewhile(lambda name: f"{name}.{member}" in self._weights, names)


def _convolve(node: ov.Node, kernel: Floats, bias: Floats, stride: int = 1) -> ov.Node:
    padding = [kernel.shape[-1] // 2] * 2
    convolved = ops.convolution(node, constant(kernel), [stride] * 2, padding, padding, [1, 1])
    return ops.add(convolved, constant(bias.reshape(1, -1, 1, 1)))
