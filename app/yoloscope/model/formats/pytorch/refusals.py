"""Finds the network in a checkpoint, and says why where it is none that can be built."""

from collections.abc import Iterator
from pathlib import Path

from yoloscope.errors import InputError, first_few
from yoloscope.model.formats.pytorch.known_blocks import BLOCKS, YOLOV5_PACKAGES
from yoloscope.model.formats.pytorch.modules import MODULE_LIST, children_of, is_module
from yoloscope.model.formats.pytorch.unpickling import Instance
from yoloscope.system.shell import quoted

_TASKS = ("Detection", "Segmentation", "Classification")
_NETWORKS = {
    *(f"ultralytics.nn.tasks.{task}Model" for task in (*_TASKS, "Pose", "OBB", "YOLOv10Detection")),
    *(f"{package}models.yolo.{task}Model" for package in YOLOV5_PACKAGES for task in (*_TASKS, "")),
}
_WRAPPERS = {
    "ultralytics.models.yolo.model.YOLO": "model",
    "ultralytics.nn.distill_model.DistillationModel": "student_model",
    "torch.nn.parallel.data_parallel.DataParallel": "module",
    **{f"{p}models.common.{name}": "model" for p in YOLOV5_PACKAGES for name in ("AutoShape", "DetectMultiBackend")},
}
"""What is saved may hold the network as this child."""
# By how the name of one of Ultralytics' classes begins: what the model is, and whether its export opens.
_OTHER_KINDS = {
    "YOLOE": ("a YOLOE", True),
    "World": ("a YOLO-World", True),
    "RTDETR": ("an RT-DETR", True),
    "Semantic": ("a semantic segmentation", False),
    "Depth": ("a depth estimation", False),
}
_YOLOV5_MODULES = tuple(f"{package}models.{module}." for package in YOLOV5_PACKAGES for module in ("yolo", "common"))
"""yolov7 and the other forks keep these names."""
_FOR_TRAINING = ("criterion", "transforms", "flow_model")


def network_in(content: object, path: Path) -> Instance:
    """A finished run keeps it under `model`. An interrupted one has the better weights under `ema`."""
    saved = [content.get("ema"), content.get("model")] if isinstance(content, dict) else [content]
    network = next((value for value in saved if isinstance(value, Instance) and is_module(value)), None)
    if network is None:
        raise _no_network(content, path)
    for _ in _WRAPPERS:
        network = children_of(network).get(_WRAPPERS.get(network.kind), network)
    kinds = dict.fromkeys(module.kind for module in _modules_in(network))
    own_names = [kind.rpartition(".")[2] for kind in kinds if kind.startswith("ultralytics.nn.")]
    for start, (words, exports) in _OTHER_KINDS.items():
        if any(name.startswith(start) for name in own_names):
            if exports:
                raise InputError(f"{path.name} is {words} checkpoint, which yoloscope cannot build.", _export(path))
            raise InputError(
                f"{path.name} is {words} model, which yoloscope cannot show yet.",
                "Use a model for one of these tasks: detect, segment, pose, obb, classify.",
            )
    if network.kind not in _NETWORKS:
        raise unknown_blocks(path, network, network.kind)
    return network


def unknown_blocks(path: Path, network: Instance, first: str) -> InputError:
    kinds = dict.fromkeys([first, *(module.kind for module in _modules_in(network))])
    unknown = [kind for kind in kinds if kind == first or kind not in (*BLOCKS, *_NETWORKS, MODULE_LIST)]
    return InputError(
        f"{path.name} has blocks that yoloscope does not know: {first_few(unknown, 8)}.\n"
        "A checkpoint holds their weights, but not what they compute.",
        export_with_own_code(path, network),
    )


def export_with_own_code(path: Path, network: Instance) -> str:
    """The remedy for a network that cannot be built. Each framework's exporter reads only its own checkpoints."""
    remedy = "Export it as ONNX with the code that trained it, and open that."
    kinds = [module.kind for module in _modules_in(network)]
    if any(kind.startswith(_YOLOV5_MODULES) for kind in kinds):
        script = ["python", "export.py", "--weights", str(path.absolute())]
        return (
            f"{remedy} In that repository's folder, run one of these:\n"
            f"  yolov5:  {quoted([*script, '--include', 'onnx'])}\n"
            f"  yolov7:  {quoted([*script, '--grid'])}"
        )
    if any(kind.startswith("ultralytics.") for kind in kinds):
        return f"{remedy} Where that copy of Ultralytics is installed, run:\n  {_command(path)}"
    return remedy


def _export(path: Path) -> str:
    return f"Export it, and open {path.with_suffix('.onnx').name}:\n  pip install ultralytics\n  {_command(path)}"


def _command(path: Path) -> str:
    return quoted(["yolo", "export", f"model={path}", "format=onnx"])


def _no_network(content: object, path: Path) -> InputError:
    groups = [content, *content.values()] if isinstance(content, dict) else []
    values = (value for group in groups[:100] if isinstance(group, dict) for value in group.values())
    if any(isinstance(value, Instance) and value.kind.startswith("torch._utils._rebuild") for value in values):
        return InputError(
            f"{path.name} is a state dict: weights, without the network that they belong to.",
            "Use the best.pt that training saved, or load the weights with the code that made them and export ONNX.",
        )
    return InputError(f"{path.name} is a PyTorch file that holds no network.", "Use the best.pt that training saved.")


def _modules_in(network: Instance) -> Iterator[Instance]:
    seen, waiting = {network}, [network]
    while waiting:
        module = waiting.pop()
        yield module
        for name, child in reversed(children_of(module).items()):
            if child not in seen and name not in _FOR_TRAINING:
                seen.add(child)
                waiting.append(child)
