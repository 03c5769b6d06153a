"""From the stand-in of a pickled tensor to its values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from yoloscope.model.formats.pytorch.unpickling import Global, Instance, Persistent
from yoloscope.pictures import Floats

MAX_VALUES = 400_000_000

_BF16 = "<u2"
"""NumPy has no such type. It is the upper half of an f32."""
_DTYPES = {
    f"torch.{kind}Storage": np.dtype(dtype)
    for kind, dtype in {
        "Half": "<f2",
        "BFloat16": _BF16,
        "Float": "<f4",
        "Double": "<f8",
        "Long": "<i8",
        "Int": "<i4",
        "Short": "<i2",
        "Char": "i1",
        "Byte": "u1",
        "Bool": "?",
    }.items()
}
_TENSORS = ("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2")
_PARAMETERS = ("torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state")


@dataclass(frozen=True)
class Storage:
    key: str
    dtype: np.dtype[Any]


def storage_of(persistent: object) -> Storage | None:
    match persistent:
        case Persistent(("storage", Global(kind), str(key), *_)) if kind in _DTYPES:
            return Storage(key, _DTYPES[kind])
    return None


class Tensors:
    """Raises ValueError, with words that follow the tensor's name, for one that cannot be read."""

    def __init__(self, read_storage: Callable[[str], bytes]) -> None:
        self._read_storage = read_storage
        self._storages: dict[str, bytes] = {}
        self._count = 0

    def values(self, tensor: object) -> Floats:
        if isinstance(tensor, Instance) and tensor.kind in _PARAMETERS and tensor.arguments:
            tensor = tensor.arguments[0]
        match tensor:
            case Instance(Global(kind), (reference, int(offset), tuple(shape), tuple(steps), *_)) if kind in _TENSORS:
                storage = storage_of(reference)
                if storage:
                    return self._view(storage, offset, shape, steps)
        raise ValueError("is not a plain tensor")

    def _view(self, storage: Storage, offset: int, shape: tuple[Any, ...], steps: tuple[Any, ...]) -> Floats:
        numbers = (offset, *shape, *steps)
        if not len(shape) == len(steps) <= 8 or not all(type(n) is int and 0 <= n < 1 << 40 for n in numbers):
            raise ValueError("has a damaged shape")
        self._count += math.prod(shape)
        if self._count > MAX_VALUES:
            raise ValueError(f"takes the network past the limit of {MAX_VALUES:,} weights")
        if storage.key not in self._storages:
            self._storages[storage.key] = self._read_storage(storage.key)
        data, width = self._storages[storage.key], storage.dtype.itemsize
        last = offset + sum((length - 1) * step for length, step in zip(shape, steps, strict=True))
        if 0 in shape or max(last + 1, math.prod(shape)) * width > len(data):
            raise ValueError("is empty, or reaches past its data")
        stored: Any = np.ndarray(shape, storage.dtype, data, offset * width, [step * width for step in steps])
        if storage.dtype == _BF16:
            return (stored.astype(np.uint32) << 16).view(np.float32)
        return stored.astype(np.float32, order="C")
