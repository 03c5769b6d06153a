"""16 RTSP cameras, tracked: 4 with people, 12 still with noise. `--skip-still` against Ultralytics on the same file.

The target is 3 times its FPS on the busy ones. Run it on an idle machine.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from camera_rig import FPS, HERE, SHARED, SIZE, busy_clip, cameras, ours, peer, watch, write_clip


def still_clip(folder: Path, sigma: float) -> Path:
    """One picture, with fresh noise on every pixel of every frame."""
    picture, random = cv2.resize(cv2.imread(str(SHARED / "pictures" / "coffee.png")), SIZE), np.random.default_rng(0)
    noisy = (picture + sigma * random.standard_normal(picture.shape, np.float32) for _ in range(5 * FPS))
    return write_clip(folder / "still.mp4", (each.clip(0, 255).astype(np.uint8) for each in noisy))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--busy", type=int, default=4)
    parser.add_argument("--still", type=int, default=12)
    parser.add_argument("--noise", type=float, default=5, help="its standard deviation, in grey levels")
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir-dynamic")
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    arguments = parser.parse_args()
    busy, count, model = arguments.busy, arguments.busy + arguments.still, arguments.model
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(YOLOSCOPE_HOME=scratch, YOLO_CONFIG_DIR=scratch)
        clips = [busy_clip(folder)] * busy + [still_clip(folder, arguments.noise)] * arguments.still
        with cameras(clips) as addresses:
            sides = {
                "yoloscope --skip-still": ours(addresses, model, "--track", "--skip-still"),
                "Ultralytics": peer(arguments.peer, addresses, model, folder),
            }
            runs = [
                {side: watch(command, count, arguments.seconds) for side, command in sides.items()}
                for _ in range(arguments.runs)
            ]
    print("| | FPS inferred on a busy camera | On a still one | Peak memory |\n| --- | --- | --- | --- |")
    rates = []
    for side in sides:
        on_busy, on_still = (
            statistics.median(statistics.mean(run[side].fps[address] for address in group) for run in runs)
            for group in (addresses[:busy], addresses[busy:])
        )
        rates.append(on_busy)
        print(f"| {side} | {on_busy:.1f} | {on_still:.1f} | {max(run[side].memory_mb for run in runs):.0f} MB |")
    print(f"\nOn the busy cameras: {rates[0] / rates[1]:.2f}×, for a target of 3×.")
    return 0 if rates[0] >= 3 * rates[1] else 1


if __name__ == "__main__":
    sys.exit(main())
