"""Writes checkpoints as `torch.save` does, without PyTorch, and makes a network small enough to work out by hand."""

import pickle
import zipfile
from dataclasses import dataclass

import numpy as np

NN, ULTRALYTICS = "torch.nn.modules", "ultralytics.nn.modules"
_STORAGES = {"float16": "Half", "float32": "Float"}


@dataclass(frozen=True)
class Named:
    name: str


@dataclass(eq=False)
class Call:
    name: str
    arguments: tuple = ()
    state: dict | None = None

    def __getitem__(self, child):
        return self.state["_modules"][str(child)]


@dataclass(eq=False)
class Raw:
    opcodes: bytes


def pickled(content, storages):
    places = {}

    def opcodes(value):
        if isinstance(value, Raw):
            return value.opcodes
        if isinstance(value, Named):
            return b"c%b\n%b\n" % tuple(part.encode() for part in value.name.rsplit(".", 1))
        if isinstance(value, Call):
            if value in places:
                return b"j" + places[value]
            places[value] = len(places).to_bytes(4, "little")
            made = opcodes(Named(value.name)) + opcodes(value.arguments) + b"Rr" + places[value]
            return made + (opcodes(value.state) + b"b" if value.state else b"")
        if isinstance(value, np.ndarray):
            storages.append(value.tobytes())
            kind = Named(f"torch.{_STORAGES[value.dtype.name]}Storage")
            storage = Raw(opcodes(("storage", kind, str(len(storages) - 1), "cuda:0", value.size)) + b"Q")
            steps = tuple(step // value.itemsize for step in value.strides)
            return opcodes(Call("torch._utils._rebuild_tensor_v2", (storage, 0, value.shape, steps, False, {})))
        if isinstance(value, dict):
            return b"}(" + b"".join(opcodes(part) for pair in value.items() for part in pair) + b"u"
        if isinstance(value, list):
            return b"](" + b"".join(map(opcodes, value)) + b"e"
        if isinstance(value, tuple):
            return b"(" + b"".join(map(opcodes, value)) + b"t"
        if isinstance(value, str):
            return b"X" + len(value.encode()).to_bytes(4, "little") + value.encode()
        return pickle.dumps(value, 2)[2:-1]

    return b"\x80\x02" + opcodes(content) + b"."


def save(path, content, members=None, compression=zipfile.ZIP_STORED):
    path.parent.mkdir(parents=True, exist_ok=True)
    storages = []
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("best/data.pkl", pickled(content, storages))
        for name, data in {**{f"data/{key}": data for key, data in enumerate(storages)}, **(members or {})}.items():
            archive.writestr(f"best/{name}", data)
    return path


def save_unzipped(path, content):
    """As before PyTorch 1.6. Every tensor must be f32."""
    storages = []
    parts = [pickle.dumps(header, 2) for header in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})]
    parts += [pickled(content, storages), pickle.dumps([str(key) for key in range(len(storages))], 2)]
    path.write_bytes(b"".join([*parts, *((len(data) // 4).to_bytes(8, "little") + data for data in storages)]))
    return path


def module(name, children=None, **attributes):
    return Call(name, state={"training": False, "_forward_hooks": {}, "_modules": children or {}, **attributes})


def container(*layers, kind="Sequential"):
    return module(f"{NN}.container.{kind}", {str(place): layer for place, layer in enumerate(layers)})


def floats(values):
    return np.array(values, np.float32)


def conv2d(weight, bias=None, stride=1):
    sides = {"stride": (stride, stride), "padding": (0, 0), "dilation": (1, 1), "groups": 1}
    parameters = {"weight": floats(weight), "bias": None if bias is None else floats(bias)}
    return module(f"{NN}.conv.Conv2d", _parameters=parameters, **sides)


def network(channels=3, names=("dark", "bright")):
    """One cell for each 32 pixels. Its first layer gives 2 × the cell's first channel - 1, after a ReLU.

    A cell above 0.75 in that channel is of the class "bright", and its box is the cell.
    """
    kernel = np.zeros((1, channels, 32, 32))
    kernel[0, 0] = 1 / 32**2
    statistics = {"running_mean": floats([0.25]), "running_var": floats([0.75])}
    parameters = {"weight": floats([2]), "bias": floats([-0.5])}
    norm = module(f"{NN}.batchnorm.BatchNorm2d", eps=0.25, _parameters=parameters, _buffers=statistics)
    children = {"conv": conv2d(kernel, stride=32), "bn": norm, "act": module(f"{NN}.activation.ReLU")}
    first = module(f"{ULTRALYTICS}.conv.Conv", children, f=-1)
    branches = {
        "cv2": container(conv2d(np.zeros((4, 1, 1, 1)), [0.5] * 4), kind="ModuleList"),
        "cv3": container(conv2d(np.reshape([0, 8], (2, 1, 1, 1)), [-9, -4]), kind="ModuleList"),
        "dfl": module(f"{NN}.linear.Identity"),
    }
    last = module(f"{ULTRALYTICS}.head.Detect", branches, f=[0], nc=2, reg_max=1, stride=floats([32]))
    layers = {"model": container(first, last)}
    return module("ultralytics.nn.tasks.DetectionModel", layers, names=dict(enumerate(names)), yaml={"ch": channels})


def finished(model=None, **more):
    return {"model": model or network(), "ema": None, "train_args": {"imgsz": 64}, **more}
