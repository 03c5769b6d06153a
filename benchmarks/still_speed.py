"""What `--skip-still` gains on a fixed camera's file and on a quiet street, and what it costs where the camera moves.

    python benchmarks/still_speed.py [campus] [moving] [street] [--footage FOLDER] [--runs N] [--peer PYTHON]

Figures are medians of alternating runs in fresh processes, with warm caches. The street's clips are made in FOLDER,
unless they are there. The exit code is 1 if a target is missed. Linux only; run it on an idle machine.
"""

import argparse
import json
import os
import resource
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from speed import CLIP, DETECTOR, HERE, SHARED, Bench, Command, ours, output_of, timed
from tracking import verdict

CAMPUS_TARGETS = {DETECTOR: 3.0, "yolo11n.pt": 5.5, "yolo11n-seg.pt": 5.5}
PEER_CHECKPOINT_FRAMES = 100
"""Its rate does not depend on what the frames show."""
MOVING = SHARED / "tracking" / "more" / "MOT16-11" / "clip.mp4", SHARED / "videos" / "person-dog-720p.mp4"
STREETS = {
    "street": (["--minutes", 5], 2.0),
    "street-noise9": (["--minutes", 5, "--noise", 9, "--seed", 1], 1.5),
    "street-h265": (["--minutes", 3, "--every", 45, "--codec", "libx265", "--height", 720, "--seed", 2], None),
}
"""How each is made, and the most CPU time that it may take over decoding alone."""
DECODING = "import sys; from yoloscope.sources.opening import open_source; sum(1 for _ in open_source(sys.argv[1]))"


def campus(bench: Bench, _: Path) -> list[bool]:
    met = []
    for model, target in CAMPUS_TARGETS.items():
        whole, peer = ours(DETECTOR), bench.peer(DETECTOR, CLIP)
        if model != DETECTOR:
            whole = ours(f"../checkpoints/{model}")
            peer = [*peer[:2], SHARED / "checkpoints" / model, CLIP, "--frames", PEER_CHECKPOINT_FRAMES]
        sides = {"peer": peer, "whole": whole, "parts": [*whole, "--skip-still"]}
        timed(sides["parts"])  # It compiles every size of input that the clip needs.
        rates = bench.medians({side: partial(timed, command) for side, command in sides.items()})
        theirs, whole_fps, fps = (rates[side]["fps"] for side in sides)
        text = f"{model}: {fps:.0f} FPS, {whole_fps:.0f} with whole frames, and {theirs:.1f} for Ultralytics"
        met.append(verdict(f"{text}. That is {fps / theirs:.2f}×, for a target of {target}×", fps >= target * theirs))
    return met


def cpu_seconds(command: Command) -> tuple[float, str]:
    """Run a program, and return the CPU time of all of it, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = output_of(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, printed


def moving(bench: Bench, _: Path) -> list[bool]:
    met = []
    for clip in MOVING:
        whole, parts = ours(DETECTOR, clip=clip), ours(DETECTOR, "--skip-still", clip=clip)
        timed(parts)
        ratio = statistics.median(cpu_seconds(parts)[0] / cpu_seconds(whole)[0] for _ in range(bench.runs))
        text = f"{clip.relative_to(SHARED)}: {ratio:.3f} times the CPU time of whole frames, for a target of 1.05"
        met.append(verdict(text, ratio <= 1.05))
    return met


def street(bench: Bench, footage: Path) -> list[bool]:
    met = []
    for name, (making, target) in STREETS.items():
        clip = footage / f"{name}.mp4"
        if not clip.with_suffix(".json").exists():
            output_of([sys.executable, SHARED / "quiet-street" / "make.py", clip, *making])
        truth = json.loads(clip.with_suffix(".json").read_text())
        line = ",".join(map(str, truth["line"]))
        counting = ours(DETECTOR, "--skip-still", "--classes", "person", "--line", line, "--events", "-", clip=clip)
        events = map(json.loads, output_of(counting).splitlines())
        crossings = [event["time"] for event in events if event["event"] == "cross"]
        expected = [visit["crosses"] for visit in truth["visits"]]
        is_right = len(crossings) == len(expected) and np.allclose(crossings, expected, rtol=0, atol=1)
        met.append(verdict(f"{name}: {len(crossings)} crossings, for {len(expected)} visitors", is_right))
        if target:
            decoding = [sys.executable, "-c", DECODING, clip]
            ratio = statistics.median(cpu_seconds(counting)[0] / cpu_seconds(decoding)[0] for _ in range(bench.runs))
            text = f"{name}: {ratio:.2f} times the CPU time of decoding alone, for a target of {target}"
            met.append(verdict(text, ratio <= target))
    return met


def main() -> int:
    sections = {section.__name__: section for section in (campus, moving, street)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--footage", type=Path, help="a folder that keeps the street's clips between runs")
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("YOLOSCOPE_HOME", scratch)
        os.environ.update(YOLO_CONFIG_DIR=scratch, OPENVINO_TELEMETRY_OPTOUT="1")
        bench = Bench(options.peer, options.runs, Path(scratch))
        met = [each for name in options.sections for each in sections[name](bench, options.footage or Path(scratch))]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
