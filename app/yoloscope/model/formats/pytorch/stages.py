"""Blocks with branches: residual units, cross-stage partial stages, and pyramids of pooling."""

from collections.abc import Iterable, Sequence

import openvino as ov
import openvino.opset13 as ops

from yoloscope.model.formats.pytorch.features import (
    as_map,
    channels_of,
    halves,
    joined,
    per_channel,
    reshaped,
    resized_like,
    split,
    transposed,
)
from yoloscope.model.formats.pytorch.modules import Feature, Module


def _growing(parts: Sequence[Feature], units: Iterable[Module]) -> ov.Node:
    """The parts, joined with the output of each unit on the last part so far."""
    grown = list(parts)
    for unit in units:
        grown.append(unit(grown[-1]))
    return joined(grown)


def bottleneck(block: Module, x: Feature) -> Feature:
    y = block["cv2"](block["cv1"](x))
    return ops.add(x, y) if block.flag("add", False) else y


def inverted_block(block: Module, x: Feature) -> Feature:
    y = block["cv1"](x)
    return ops.add(x, y) if block.flag("add", False) else y


def ghost_bottleneck(block: Module, x: Feature) -> ov.Node:
    return ops.add(block["conv"](x), block["shortcut"](x))


def resnet_block(block: Module, x: Feature) -> ov.Node:
    return ops.relu(ops.add(block["cv3"](block["cv2"](block["cv1"](x))), block["shortcut"](x)))


def torchvision_resnet_block(block: Module, x: Feature) -> Feature:
    block.skip("stride")
    y = block["bn2"](block["conv2"](block["relu"](block["bn1"](block["conv1"](x)))))
    y = block["bn3"](block["conv3"](block["relu"](y))) if "conv3" in block else y
    return block["relu"](ops.add(y, block["downsample"](x) if "downsample" in block else x))


def torchvision_backbone(block: Module, x: Feature) -> Feature | list[Feature]:
    """With `split`, the input and every stage's output, for later layers to pick from."""
    if not block.flag("split", False):
        return block["m"](x)
    outputs = [x]
    for stage in block["m"].items():
        outputs.append(stage(outputs[-1]))
    return outputs


def shuffle_unit(block: Module, x: Feature) -> ov.Node:
    """ShuffleNet v2's: the channels of two branches are interleaved."""
    first, second = halves(x) if block.count("stride") == 1 else (x, x)
    y = joined([block["branch1"](first), block["branch2"](second)])
    channels = channels_of(y)
    return as_map(transposed(reshaped(y, [1, 2, channels // 2, -1]), [0, 2, 1, 3]), channels, y)


def blaze_block(block: Module, x: Feature) -> Feature:
    return block["relu"](ops.add(block["branch1"](x), block["shortcut"](x) if block.flag("use_pool") else x))


def c1(block: Module, x: Feature) -> ov.Node:
    y = block["cv1"](x)
    return ops.add(block["m"](y), y)


def c2(block: Module, x: Feature) -> Feature:
    block.skip("c")
    first, second = halves(block["cv1"](x))
    return block["cv2"](joined([block["m"](first), second]))


def c2f(block: Module, x: Feature) -> Feature:
    block.skip("c")
    return block["cv2"](_growing(halves(block["cv1"](x)), block["m"].items()))


def c3(block: Module, x: Feature) -> Feature:
    block.skip("c_")
    return block["cv3"](joined([block["m"](block["cv1"](x)), block["cv2"](x)]))


def c3f(block: Module, x: Feature) -> Feature:
    return block["cv3"](_growing([block["cv2"](x), block["cv1"](x)], block["m"].items()))


def rep_c3(block: Module, x: Feature) -> Feature:
    return block["cv3"](ops.add(block["m"](block["cv1"](x)), block["cv2"](x)))


def bottleneck_csp(block: Module, x: Feature) -> Feature:
    both = joined([block["cv3"](block["m"](block["cv1"](x))), block["cv2"](x)])
    return block["cv4"](block["act"](block["bn"](both)))


def elan(block: Module, x: Feature) -> Feature:
    block.skip("c")
    return block["cv4"](_growing(halves(block["cv1"](x)), [block["cv2"], block["cv3"]]))


def residual_elan(block: Module, x: Feature) -> Feature:
    """YOLO12's stage. Its large scales add the input back, with a learnt weight for each channel."""
    y = block["cv2"](_growing([block["cv1"](x)], block["m"].items()))
    return ops.add(x, ops.multiply(y, per_channel(block.tensor("gamma")))) if "gamma" in block else y


def spp(block: Module, x: Feature) -> Feature:
    y = block["cv1"](x)
    return block["cv2"](joined([y, *(pool(y) for pool in block["m"].items())]))


def sppf(block: Module, x: Feature) -> Feature:
    pools = (block["m"] for _ in range(block.value("n", int, 3)))
    y = block["cv2"](_growing([block["cv1"](x)], pools))
    return ops.add(y, x) if block.flag("add", False) else y


def spp_elan(block: Module, x: Feature) -> Feature:
    block.skip("c")
    return block["cv5"](_growing([block["cv1"](x)], [block["cv2"], block["cv3"], block["cv4"]]))


def concat(block: Module, inputs: list[Feature]) -> ov.Node:
    return joined(inputs, block.integers("d", 1)[0])


def index(block: Module, inputs: list[Feature]) -> Feature:
    return inputs[block.integers("index", 1)[0]]


def fan_out(block: Module, x: Feature) -> list[ov.Output]:
    """One map for each level of YOLOv9e's second backbone."""
    return split(block["conv"](x), block.integers("c2s"))


def fan_in(block: Module, inputs: list[Feature | list[Feature]]) -> Feature:
    """Adds one map from each `fan_out` to the last input."""
    *fans, last = inputs
    total = last
    for fan, place in zip(fans, block.integers("idx")[: len(fans)], strict=True):
        total = ops.add(total, resized_like(fan[place], last))
    return total
