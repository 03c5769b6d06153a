"""Prints a table of docs/measurements.md: `yoloscope run` against Ultralytics' `predict`, on the same .pt.

Figures are medians of alternating runs in fresh processes, timed from outside. The exit code is 1 if a target is
missed. Linux only; run it on an idle machine.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from speed import CLIP, HERE, SHARED, Bench, Figures, timed

MODELS = ("yolo11n", "yolo11n-seg")
LEAST_SPEED_UP = 2.3
MOST_SHARE = {"cold": 3 / 4, "warm": 1 / 3, "memory": 0.4}


def compare(bench: Bench, model: str, frames: int) -> bool:
    path = SHARED / "checkpoints" / f"{model}.pt"
    ours = [sys.executable, "-m", "yoloscope", "run", CLIP, "--model", path, "--device", "CPU", "--frames"]
    peer = [bench.peer_python, HERE / "peer/predict.py", path, CLIP, "--frames"]

    def with_empty_cache() -> Figures:
        shutil.rmtree(bench.scratch / "cache")
        return timed([*ours, 2])

    for command in (ours, peer):  # for the disk's cache and Python's bytecode
        timed([*command, 2])
    sides = {"peer": lambda: timed([*peer, frames]), "cold": with_empty_cache, "warm": lambda: timed([*ours, frames])}
    theirs, cold, warm = bench.medians(sides).values()
    rows = [
        ("FPS", warm["fps"], theirs["fps"], None),
        ("first result with an empty cache, s", cold["first_s"], theirs["first_s"], MOST_SHARE["cold"]),
        ("first result with a warm cache, s", warm["first_s"], theirs["first_s"], MOST_SHARE["warm"]),
        ("peak memory, MB", max(warm["memory_mb"], cold["memory_mb"]), theirs["memory_mb"], MOST_SHARE["memory"]),
    ]
    met = []
    for what, we, they, most in rows:
        met.append(we / they <= most if most else we / they >= LEAST_SPEED_UP)
        target = (f"≤ {most:.2f}" if most else f"≥ {LEAST_SPEED_UP}") + ("" if met[-1] else ", missed")
        print(f"| {model}, {what} | {we:.3g} | {they:.3g} | {we / they:.2f} | {target} |", flush=True)
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--frames", type=int, default=150)
    arguments = parser.parse_args()
    print("| | yoloscope | Ultralytics | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(YOLOSCOPE_HOME=scratch, YOLO_CONFIG_DIR=scratch, OPENVINO_TELEMETRY_OPTOUT="1")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip compiles what it installs, but not a working tree
        bench = Bench(arguments.peer, arguments.runs, Path(scratch))
        met = [compare(bench, model, arguments.frames) for model in arguments.models]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
