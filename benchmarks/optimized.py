"""Runs `optimize` on checkpoints, and sets the result beside Ultralytics on the .pt and beside its own float mAP.

It calibrates on the speed clip, and scores on COCO's pictures, which have nothing to do with it. Speeds are medians
of alternating runs in fresh processes, timed from outside. The exit code is 1 if a target is missed. Linux only; run
it on an idle machine.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from speed import CLIP, HERE, SHARED, Bench, reported, timed

MODELS = ("yolo11n", "yolo11n-seg")
LEAST_SPEED_UP = 3.3
MOST_MAP_LOST = 1.0
YOLOSCOPE = [sys.executable, "-m", "yoloscope"]


def speed(bench: Bench, checkpoint: Path, int8: Path, frames: int) -> bool:
    ours = [*YOLOSCOPE, "run", CLIP, "--model", int8, "--device", "CPU", "--frames"]
    peer = [bench.peer_python, HERE / "peer/predict.py", checkpoint, CLIP, "--frames"]
    timed([*ours, 2])
    sides = {"ours": lambda: timed([*ours, frames * 3]), "peer": lambda: timed([*peer, frames])}
    we, they = (figures["fps"] for figures in bench.medians(sides).values())
    target = f"≥ {LEAST_SPEED_UP}" + ("" if we / they >= LEAST_SPEED_UP else ", missed")
    print(
        f"| {checkpoint.name}, FPS | {we:.1f} | {they:.1f} in Ultralytics | {we / they:.2f}× | {target} |", flush=True
    )
    return we / they >= LEAST_SPEED_UP


def accuracy(checkpoint: Path, int8: Path) -> bool:
    kind = "person_keypoints" if "pose" in checkpoint.name else "instances"
    annotations = next((SHARED / "coco/annotations").glob(f"{kind}*.json"))
    data = "--annotations", annotations, "--images", SHARED / "coco/val2017", "--input-size", "export"
    after, before = (
        reported([*YOLOSCOPE, "eval", model, *data, "--device", "CPU", "--precision", precision, "--json"])
        for model, precision in ((int8, "auto"), (checkpoint, "f32"))
    )
    met = []
    for what in (name for name, scores in before.items() if isinstance(scores, dict) and "map" in scores):
        we, they = after[what]["map"], before[what]["map"]
        met.append(they - we <= MOST_MAP_LOST)
        target = f"≥ -{MOST_MAP_LOST}" + ("" if met[-1] else ", missed")
        print(f"| {checkpoint.name}, {what} mAP | {we:.1f} | {they:.1f} | {we - they:+.1f} | {target} |", flush=True)
    return bool(met) and all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="checkpoints in ../shared, without their extension")
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    parser.add_argument("--only", choices=("speed", "accuracy"))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--frames", type=int, default=60, help="the peer's; ours runs three times as many")
    parser.add_argument("--calibration", type=int, default=200, help="`optimize`'s --frames")
    arguments = parser.parse_args()
    print("| | After `optimize` | The .pt | Difference | Target |\n| --- | --- | --- | --- | --- |")
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(YOLOSCOPE_HOME=scratch, YOLO_CONFIG_DIR=scratch, OPENVINO_TELEMETRY_OPTOUT="1")
        for model in arguments.models:
            checkpoint, int8 = SHARED / "checkpoints" / f"{model}.pt", Path(scratch, model)
            footage = "--source", CLIP, "--frames", arguments.calibration
            reported([*YOLOSCOPE, "optimize", checkpoint, *footage, "--output", int8, "--json"])
            if arguments.only != "accuracy":
                met.append(
                    speed(Bench(arguments.peer, arguments.runs, Path(scratch)), checkpoint, int8, arguments.frames)
                )
            if arguments.only != "speed":
                met.append(accuracy(checkpoint, int8))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
