"""Sets masks and keypoints on demand beside an earlier release, which computes them at every cell.

    python benchmarks/on_demand.py PATH_OF_THE_EARLIER_CHECKOUT [--accuracy]

Both run `yoloscope run`, results only, in alternating fresh processes with warm caches, timed from outside. The exit
code is 1 if a target is missed. Linux only; run it on an idle machine.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from speed import CLIP, HERE, SEGMENTER, SHARED, Command, reported, timed

POSE = "yolov8n-pose-ir"
NOISE = 0.95
SAME_ARITHMETIC = ("int8", "f32")
"""Integer layers with f32 between them, as this checkout and the earlier one name it."""
MOST_MAP_LOST = 0.1
ROWS = (
    (SEGMENTER, CLIP, 1.2),
    (POSE, CLIP, 1.1),
    (SEGMENTER, SHARED / "videos/person-dog-720p.mp4", NOISE),
    (SEGMENTER, SHARED / "tracking/more/MOT16-11/clip.mp4", NOISE),
)


def both(earlier: Path, scratch: str, *arguments: object) -> list[Command]:
    """This checkout's command and the earlier one's, each with a cache of its own."""
    return [
        [
            "env",
            f"PYTHONPATH={root}/app",
            f"YOLOSCOPE_HOME={scratch}/{n}",
            sys.executable,
            "-m",
            "yoloscope",
            *arguments,
        ]
        for n, root in enumerate((HERE.parent, earlier.resolve()))
    ]


def speed(earlier: Path, scratch: str, runs: int, frames: int) -> bool:
    print("| Model | Clip | Now | Earlier | Median ratio | Target |\n| --- | --- | --- | --- | --- | --- |")
    met = []
    for model, clip, least in ROWS:
        sides = both(earlier, scratch, "run", clip, "--model", SHARED / "models" / model, "--device", "CPU")
        sides = [[*side, "--precision", name, "--frames"] for side, name in zip(sides, SAME_ARITHMETIC, strict=True)]
        for command in sides:
            timed([*command, 3])
        pairs = [[timed([*command, frames])["fps"] for command in sides] for _ in range(runs)]
        now, then = (statistics.median(side) for side in zip(*pairs, strict=True))
        ratio = statistics.median(ours / theirs for ours, theirs in pairs)
        met.append(ratio >= least)
        target = f"≥ {least}" + ("" if met[-1] else ", missed")
        print(
            f"| {model} | {clip.relative_to(SHARED)} | {now:.1f} FPS | {then:.1f} FPS | {ratio:.2f}× | {target} |",
            flush=True,
        )
    return all(met)


def accuracy(earlier: Path, scratch: str) -> bool:
    print("| Model | mAP now | Earlier |\n| --- | --- | --- |")
    met = []
    for model, kind in ((SEGMENTER, "instances"), (POSE, "person_keypoints")):
        annotations = next((SHARED / "coco/annotations").glob(f"{kind}*.json"))
        data = "--annotations", annotations, "--images", SHARED / "coco/val2017", "--input-size", "export"
        sides = both(earlier, scratch, "eval", SHARED / "models" / model, *data, "--device", "CPU", "--json")
        now, then = (reported([*side, "--precision", name]) for side, name in zip(sides, SAME_ARITHMETIC, strict=True))
        for what in (name for name, scores in then.items() if isinstance(scores, dict) and "map" in scores):
            met.append(now[what]["map"] >= then[what]["map"] - MOST_MAP_LOST)
            print(f"| {model}, {what} | {now[what]['map']:.2f} | {then[what]['map']:.2f} |", flush=True)
    return bool(met) and all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path, help="a checkout of commit 41cf47d")
    parser.add_argument("--accuracy", action="store_true", help="compare mAP in place of speed")
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--frames", type=int, default=120)
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.accuracy:
            sys.exit(not accuracy(arguments.earlier, scratch))
        sys.exit(not speed(arguments.earlier, scratch, arguments.runs, arguments.frames))


if __name__ == "__main__":
    main()
