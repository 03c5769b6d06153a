"""Busy RTSP cameras, tracked: yoloscope against Ultralytics on the same OpenVINO file. Run it on an idle machine."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from camera_rig import HERE, SHARED, Watched, busy_clip, cameras, ours, peer, watch


def figures(runs: list[Watched]) -> dict[str, float]:
    means = [statistics.mean(run.fps.values()) for run in runs]
    return {
        "fps": statistics.median(means),
        "slowest": statistics.median(min(run.fps.values()) / mean for run, mean in zip(runs, means, strict=True)),
        "age_ms": statistics.median(run.age_ms or 0 for run in runs),
        "memory_mb": statistics.median(run.memory_mb for run in runs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--skip-still", action="store_true")
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir-dynamic")
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    arguments = parser.parse_args()
    count, model = arguments.cameras, arguments.model
    options = ["--track", "--skip-still"] if arguments.skip_still else ["--track"]
    with tempfile.TemporaryDirectory() as scratch, cameras([busy_clip(Path(scratch))] * count) as addresses:
        os.environ.update(YOLOSCOPE_HOME=scratch, YOLO_CONFIG_DIR=scratch)
        sides = {
            "ours": ours(addresses, model, *options),
            "peer": peer(arguments.peer, addresses, model, Path(scratch)),
        }
        watch(sides["ours"], count, 10 if arguments.skip_still else 0.5, 0)  # fills the cache
        runs = [
            {side: watch(command, count, arguments.seconds) for side, command in sides.items()}
            for _ in range(arguments.runs)
        ]
        one = watch(ours(addresses[:1], model, *options), 1, min(arguments.seconds, 8))
    we, they = (figures([run[side] for run in runs]) for side in sides)
    print("| | yoloscope | Ultralytics | Ratio |\n| --- | --- | --- | --- |")
    print(f"| FPS inferred on each | {we['fps']:.1f} | {they['fps']:.1f} | {we['fps'] / they['fps']:.2f}× |")
    print(f"| The slowest camera, of the mean | {we['slowest']:.0%} | {they['slowest']:.0%} | |")
    print(f"| Median age of a result | {we['age_ms']:.0f} ms; with one camera {one.age_ms:.0f} ms | | |")
    share = we["memory_mb"] / they["memory_mb"]
    print(f"| Peak memory | {we['memory_mb']:.0f} MB | {they['memory_mb']:.0f} MB | {share:.2f}× |")


if __name__ == "__main__":
    main()
