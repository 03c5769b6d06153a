"""Saves a checkpoint with random weights for each architecture that a framework has, and PyTorch's outputs for it.

It runs as the peer, and prints each checkpoint's path when it is ready. A case is a network definition's name, with
changes after plus signs.
"""

import argparse
import copy
import importlib
import itertools
import os
import re
import socket
import sys
from pathlib import Path

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLOv5_AUTOINSTALL="false", YOLO_VERBOSE="false")

import numpy as np
import torch
import yaml
from torch import nn

NOT_COVERED = re.compile(r"world|yoloe|detr|-sem|-depth|anchors")
ACTIVATIONS = (
    *(nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(0.2), nn.PReLU(), nn.RReLU(), nn.Hardswish(), nn.Hardsigmoid()),
    *(nn.Hardtanh(), nn.Mish(), nn.GELU(), nn.GELU("tanh"), nn.ELU(0.7), nn.CELU(0.7), nn.SELU(), nn.Sigmoid()),
    *(nn.LogSigmoid(), nn.Tanh(), nn.Tanhshrink(), nn.Softplus(2), nn.Softsign()),
)
FUSED = (
    *("yolov8n", "yolov8n-seg", "yolov8n-cls", "yolov8n-ghost", "yolov9t", "yolov9c", "yolov10n", "yolov10s"),
    *("yolo11n-pose", "yolo12n", "yolo26n", "yolo26n-seg", "yolo26n-pose", "yolo26n-obb", "yolov5n", "yolov5n-seg"),
)
VARIED = (
    *("yolov8n+grey", "yolov8n+f32", "yolov8n+bf16", "yolov8n+ema", "yolov8n+nozip", "yolov8n+protocol4"),
    *("yolov8n+channels-last", "yolov8n+rare-blocks", "yolov8n+rare-blocks+fused", "yolov8n-seg+dill+fused"),
    *("yolov8n-pose+kpt4x2", "yolov8n+1class", "yolov8n-cls+grey", "yolo11n-seg+grey", "yolo26n-pose+kpt4x2"),
    *("yolov5n+grey", "yolov5n+1class", "yolov5n-seg+dill", "yolov10n+e2e+fused", "yolo26n+e2e+fused"),
    *("yolo26n-seg+e2e+fused", "yolo26n-pose+e2e+fused", "yolo26n-obb+e2e+fused", "yolov8n+activations"),
)
TASKS = {"Segment": "Segmentation", "Pose": "Pose", "OBB": "OBB", "Classify": "Classification"}
SIZE = (128, 256)


def forbid_network() -> None:
    """Old versions have no offline mode, and call out when they are imported."""

    def refuse(*arguments: object, **options: object) -> None:
        raise OSError("offline")

    socket.getaddrinfo = socket.socket.connect = refuse


def definitions(package: Path) -> dict[str, tuple[Path, str | None]]:
    """By model name, its definition and scale."""
    found = {}
    for path in sorted(package.glob("**/models/**/yolo*.yaml")):
        if not NOT_COVERED.search(path.stem):
            scales = yaml.safe_load(path.read_text(encoding="utf-8")).get("scales") or {}
            for scale in scales if len(scales) > 1 else [next(iter(scales), None)]:
                name = re.sub(r"(?<=\d)(?=-|$)", scale, path.stem, count=1) if len(scales) > 1 else path.stem
                found[name] = path, scale
    return found


def cases(known: dict[str, tuple[Path, str | None]], every_scale: bool) -> list[str]:
    """Every scale of each plain detector. Of the other tasks and variants, the smallest unless all are asked for."""
    plain = [name for name, (_, scale) in known.items() if every_scale or "-" not in name or scale in (None, "n")]
    plain = [name for name in plain if every_scale or not re.search(r"v\d[smlx]-(seg|cls)|resnet101", name)]
    varied = [*(f"{name}+fused" for name in FUSED), *VARIED]
    return plain + [case for case in varied if case.partition("+")[0] in known]


def build(framework: str, path: Path, scale: str | None, changes: list[str], full: bool) -> nn.Module:
    definition = yaml.safe_load(path.read_text(encoding="utf-8")) | {"nc": 1 if "1class" in changes else 5}
    if scale:
        depth, width, most = definition["scales"][scale]
        definition |= {"scale": scale, "scales": {scale: [depth, width if full else min(width, 0.25), most]}}
    elif not full and "width_multiple" in definition:
        definition["width_multiple"] = min(definition["width_multiple"], 0.25)
    for layer in definition["backbone"]:
        if layer[2] == "TorchVision":
            layer[3][2] = None  # no pretrained weights
    definition.setdefault("activation", "torch.nn.SiLU()")  # or the last model's would stay
    if "kpt4x2" in changes:
        definition["kpt_shape"] = [4, 2]
    last = definition["head"][-1][2].removesuffix("26")
    tasks = importlib.import_module("yolov5.models.yolo" if framework == "yolov5" else "ultralytics.nn.tasks")
    model = getattr(tasks, f"{TASKS.get(last, 'Detection')}Model")(cfg=definition, ch=1 if "grey" in changes else 3)
    if "rare-blocks" in changes:
        add_rare_blocks(model, fused="fused" in changes)
    if "activations" in changes:
        activated = [layer for layer in model.modules() if isinstance(getattr(layer, "act", None), nn.SiLU)]
        for layer, activation in zip(activated, itertools.cycle(ACTIVATIONS)):
            layer.act = copy.deepcopy(activation)
    return model


def add_rare_blocks(model: nn.Module, fused: bool) -> None:
    """Those that Ultralytics has and none of its definitions use, after the third layer."""
    layer, modules = model.model[2], importlib.import_module("ultralytics.nn.modules")
    channels = layer.cv2.conv.out_channels
    same = (channels, channels)
    wanted = {
        **dict.fromkeys(("C1", "C3x", "C3TR", "C3f", "RepC3", "BottleneckCSP", "Conv2", "LightConv"), same),
        "CBAM": same[:1],
        "RepConv": (*same, 3, 1, 1, 1, 1, True, True),
        "GhostBottleneck": (*same, 3, 2),
        "ConvTranspose": same,
        "Focus": same,
        "DWConvTranspose2d": (*same, 2, 2),
    }
    if fused:
        del wanted["Conv2"]  # Older versions cannot run it once they have fused it.
    homes = [modules, getattr(modules, "block", None)]
    blocks = [
        next(getattr(home, name) for home in homes if hasattr(home, name))(*arguments)
        for name, arguments in wanted.items()
        if any(hasattr(home, name) for home in homes)
    ]
    for mode in ("bilinear", "bicubic"):
        blocks += [nn.AvgPool2d(3, 2, 1), nn.Upsample(scale_factor=2, mode=mode)]
    blocks.append(nn.Conv2d(*same, 3, padding="same", dilation=2, padding_mode="reflect"))
    model.model[2] = nn.Sequential(layer, *blocks)
    model.model[2].i, model.model[2].f, model.model[2].type = layer.i, layer.f, layer.type


@torch.no_grad()
def randomise(model: nn.Module, pictures: torch.Tensor) -> None:
    """Fresh weights give the same answer everywhere. With the pictures' batch statistics, every block matters.

    Biases are positive, because with centred ones a deep network magnifies rounding until PyTorch at f32 is 2% from
    itself at f64.
    """
    for name, parameter in model.named_parameters():
        if parameter.ndim == 1:
            nn.init.uniform_(parameter, *((0.2, 1.0) if name.endswith("bias") else (0.3, 0.7)))
        elif ".dfl." not in name:
            nn.init.normal_(parameter, std=parameter[0].numel() ** -0.5)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    model.train()(pictures)
    model.eval()


@torch.no_grad()
def save(model: nn.Module, path: Path, changes: list[str], pictures: torch.Tensor) -> None:
    if "e2e" in changes:
        model.model[-1].end2end = True
    if "fused" in changes:
        model.fuse()
    model.to(torch.float32 if "f32" in changes else torch.bfloat16 if "bf16" in changes else torch.float16)
    if "channels-last" in changes:
        model.to(memory_format=torch.channels_last)
    content = {"model": None, "ema": model, "optimizer": {0: torch.zeros(9)}} if "ema" in changes else {"model": model}
    options = {"_use_new_zipfile_serialization": "nozip" not in changes}
    if "protocol4" in changes:
        options["pickle_protocol"] = 4
    if "dill" in changes:
        options["pickle_module"] = importlib.import_module("dill")
    torch.save(content, path, **options)
    np.savez(path.with_suffix(".npz"), pictures[:1].numpy(), *outputs_of(copy.deepcopy(model).float(), pictures[:1]))


def outputs_of(model: nn.Module, picture: torch.Tensor) -> list[np.ndarray]:
    """As the framework exports them. Where both sets of branches are there, from the one that needs NMS."""
    last = model.model[-1]
    last.export, last.format, last.shape = True, "onnx", None
    if hasattr(last, "one2one_cv2") and any(True for _ in (last.cv2 or nn.Identity()).parameters()):
        last.end2end = False
    outputs = model(picture)
    return [output.numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=("ultralytics", "yolov5"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regular expression that cases must match")
    parser.add_argument("--full", action="store_true")
    arguments = parser.parse_args()
    forbid_network()
    torch.set_num_threads(1)  # The checking side has the other core.
    os.environ["YOLO_CONFIG_DIR"] = os.environ["YOLOV5_CONFIG_DIR"] = str(arguments.folder)
    ready, sys.stdout = sys.stdout, sys.stderr
    known = definitions(Path(importlib.import_module(arguments.framework).__file__).parent)
    for case in filter(re.compile(arguments.only).search, cases(known, arguments.full)):
        name, *changes = case.split("+")
        torch.manual_seed(0)
        model = build(arguments.framework, *known[name], changes, arguments.full)
        pictures = torch.rand(2, 1 if "grey" in changes else 3, *SIZE)
        randomise(model, pictures)
        save(model, path := arguments.folder / f"{case}.pt", changes, pictures)
        print(path, file=ready, flush=True)


if __name__ == "__main__":
    main()
