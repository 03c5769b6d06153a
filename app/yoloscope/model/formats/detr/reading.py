"""Reads a safetensors file, which must be DETR as Hugging Face Transformers 4 saves it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import openvino as ov
from safetensors import SafetensorError, safe_open

from yoloscope.errors import InputError
from yoloscope.model.formats.damage import cut_off
from yoloscope.model.formats.detr.network import Detr
from yoloscope.model.formats.location import Location
from yoloscope.model.formats.metadata.stating import IMAGENET_MEAN, IMAGENET_SCALE, stated_by
from yoloscope.results import Floats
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


def read_detr(location: Location) -> ov.Model:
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
    return graph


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
