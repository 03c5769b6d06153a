"""Checks the catalog's kind of file, of which no trained one is at hand: ONNX exports that the peer makes untrained.

For each, the refitted graph must give the raw outputs of an export made at the new size, and our best objects must
be the peer's.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import yoloscope
from yoloscope.imaging.image_file import read_picture
from yoloscope.model.formats.opening import read_export
from yoloscope.model.runtime.core import core
from yoloscope.model.runtime.network import sized_graph
from yoloscope.system.folders import ASSETS

HERE = Path(__file__).resolve().parent
NAMES = [
    *(f"{family}{task}" for family in ("yolov8n", "yolo11n") for task in ("", "-seg", "-pose", "-obb", "-cls")),
    *(f"yolo26n{task}+e2e" for task in ("", "-seg", "-pose", "-obb")),
    *("yolo26n", "yolov10n+e2e", "yolov9t", "yolo12n", "yolo11n+dynamic", "yolo11n-seg+nms"),
]


def check(folder: Path, name: str) -> bool:
    model = yoloscope.load(folder / f"{name}-320.onnx", "CPU", precision="f32", input_size="export")
    picture, peer = read_picture(folder / "picture.png"), json.loads((folder / f"{name}.json").read_text())
    tensor = (picture[None, :192].transpose(0, 3, 1, 2) / 255).astype(np.float32)
    ours, made = (
        core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(tensor).to_tuple()
        for graph in (sized_graph(model.spec, (320, 192)), read_export(folder / f"{name}-192.onnx").graph)
    )
    gaps = {"refit": max(np.abs(a - b).max() for a, b in zip(ours, made, strict=True))}
    found = model(picture, conf=1e-5)[:3]
    gaps["scores"] = np.abs(found.scores / peer["scores"][:3] - 1).max()
    if "boxes" in peer:
        gaps["boxes"] = np.abs(found.xyxy - peer["boxes"][:3]).max()
    if "keypoints" in peer:
        gaps["keypoints"] = np.abs(found.keypoints[..., :2].clip(0, 320) - peer["keypoints"][:3]).max()
    if "mask_areas" in peer:
        areas = np.array([mask.patch()[2].sum() for mask in found.masks])
        gaps["masks"] = np.abs(areas - peer["mask_areas"][:3]).max() / max(areas.max(), 1)
    limits = {"refit": 0.01, "scores": 0.01, "boxes": 0.5, "keypoints": 0.5, "masks": 0.1}
    good = all(gap <= limits[what] for what, gap in gaps.items())
    head = f"{model.spec.head.name}, run as {model.network((320, 320)).head.name}"
    print(f"{'ok ' if good else 'BAD'} {name} ({head}):", ", ".join(f"{what} {gap:.2g}" for what, gap in gaps.items()))
    return good


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        export = [arguments.peer, HERE / "peer/untrained.py", folder, ASSETS / "pictures/astronaut.png"]
        subprocess.run([*export, *arguments.names], check=True, stdout=sys.stderr)
        passed = [check(Path(folder), name) for name in arguments.names]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
