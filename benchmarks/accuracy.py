"""Prints the accuracy table of docs/performance.md: `yoloscope eval` against Ultralytics, on the same files.

The exit code is 1 if we are more than 0.3 below it at the export's size, or more than 1.0 below at `auto`.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from speed import HERE, SHARED, Bench, reported

MODELS = ("yolo11n-ir", "yolov8n-ir", "yolo26n-ir", "yolo11n-seg-ir-dynamic", "yolo26n-seg-ir", "yolov8n-pose-ir")
CHECKPOINTS = ("yolo11n.pt", "yolo11n-seg.pt", "yolov8n-pose.pt", "yolo26n.pt")
SLACK = {"export": 0.3, "auto": 1.0}


def compare(bench: Bench, model: str) -> bool:
    kind = "person_keypoints" if "pose" in model else "instances"
    annotations, images = next((SHARED / "coco/annotations").glob(f"{kind}*.json")), SHARED / "coco/val2017"
    path = SHARED / ("checkpoints" if model in CHECKPOINTS else "models") / model
    peer_path = path if model in CHECKPOINTS else bench.peer_folder(model)
    peer = reported([bench.peer_python, HERE / "peer/coco_results.py", peer_path, annotations, images])
    command = [sys.executable, "-m", "yoloscope", "eval", path, "--annotations", annotations]
    precision = "f32" if model in CHECKPOINTS else "int8"  # as the peer runs each
    command += ["--images", images, "--device", "CPU", "--precision", precision, "--json", "--input-size"]
    ours = {size: reported([*command, size]) for size in SLACK}
    for what, theirs in peer.items():
        cells = " | ".join(f"{ours[size][what]['map']:.1f}" for size in SLACK)
        print(f"| {model}, {what} | {theirs:.1f} | {cells} |", flush=True)
    return all(ours[size][what]["map"] >= theirs - SLACK[size] for size in SLACK for what, theirs in peer.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=(*MODELS, *CHECKPOINTS))
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    arguments = parser.parse_args()
    print("| Model | Ultralytics | `--input-size export` | `auto` |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        passed = [compare(Bench(arguments.peer, 1, Path(scratch)), model) for model in arguments.models]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
