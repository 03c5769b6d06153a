"""`yoloscope scan` against its targets.

    python benchmarks/scan.py FOLDER [--only hour|busy|pieces|turns|real|peer] [--peer PYTHON] [--model FOLDER]

FOLDER keeps the footage between runs: three minutes of ../shared/quiet-street by day and three by night, with four
visitors each. The hour is those two ten times over, as twenty files with a recorder's names. The exit code is 1 if a
target is missed.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from yoloscope.regions import parse_zone

HERE = Path(__file__).resolve().parent
SHARED = HERE.parents[1] / "shared"
PIECES = {"day": ("--noise", "5", "--seed", "0"), "night": ("--noise", "14", "--seed", "1")}
PIECE_SECONDS = 180
MIDDLE = "--line", "middle=960,0,960,1079"
ARMS = {
    "three arms": [
        "west=0,100,250,100,250,440,0,440",
        "north-east=560,100,767,100,767,290,560,290",
        "south-east=560,290,767,290,767,575,560,575",
    ],
    "two ends": ["west=0,0,300,0,300,575,0,575", "east=540,0,767,0,767,575,540,575"],
}
"""Zones on vtest.avi. They were drawn by the roads, before any result was seen."""
REAL = {
    "highway": ("--merge", "vehicle=car,truck,bus", "--classes", "vehicle", "--line", "a=0,130,300,130"),
    "side-street": ("--merge", "vehicle=car,truck,bus", "--classes", "vehicle", "--line", "a=0,230,639,230"),
    "one-by-one": ("--classes", "person"),
}
REAL_TRUTH = {"highway": 27, "side-street": 4, "one-by-one": 6}
"""Crossings of the line, or else people. They are model-labelled."""


class Run(NamedTuple):
    appearances: list[dict[str, Any]]
    counts: list[dict[str, str]]
    cpu_seconds: float
    wall_seconds: float
    megabytes: float
    report_megabytes: float


def scan(source: Path, options: Sequence[object]) -> Run:
    """Run the command in a process of its own, whose start-up and report count too."""
    with tempfile.TemporaryDirectory() as name:
        found, counts, report = (Path(name, file) for file in ("a.jsonl", "c.csv", "r.html"))
        outputs = ["--appearances", found, "--report", report]
        if "--line" in options:
            outputs += ["--counts", counts]
        started = time.monotonic()
        child = subprocess.Popen([sys.executable, "-m", "yoloscope", "scan", *map(str, (source, *outputs, *options))])
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit("The scan failed.")
        return Run(
            [json.loads(line) for line in found.read_text().splitlines()],
            list(csv.DictReader(counts.read_text("utf-8-sig").splitlines())) if counts.exists() else [],
            usage.ru_utime + usage.ru_stime,
            time.monotonic() - started,
            usage.ru_maxrss / 1024,
            report.stat().st_size / 1e6,
        )


def recorder_folder(footage: Path, files: int) -> Path:
    """Lay out the day and the night in turn, under a recorder's names."""
    folder = footage / f"{files}-files"
    folder.mkdir(parents=True, exist_ok=True)
    for name, options in PIECES.items():
        if not (footage / f"{name}.json").exists():
            maker = sys.executable, SHARED / "quiet-street/make.py"
            subprocess.run([*maker, footage / f"{name}.mp4", "--minutes", "3", "--every", "45", *options], check=True)
    for number in range(files):
        began = datetime(2027, 1, 2, 8) + timedelta(seconds=number * PIECE_SECONDS)
        path = folder / f"ch01_{began:%Y%m%d%H%M%S}.mp4"
        if not path.exists():
            path.hardlink_to(footage / f"{list(PIECES)[number % 2]}.mp4")
    return folder


def decoding_seconds(video: Path) -> float:
    """Measure the CPU time of decoding alone, on all cores."""
    started = time.process_time()
    with av.open(video) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass
    return time.process_time() - started


def verdict(text: str, *, is_met: bool) -> bool:
    print(f"{'met   ' if is_met else 'MISSED'} {text}", flush=True)
    return is_met


def check_visitors(footage: Path, run: Run, files: int) -> bool:
    people = [each for each in run.appearances if each["label"] == "person" and each["moved"]]
    visits, errors = 0, []
    for number in range(files):
        truth = json.loads((footage / f"{list(PIECES)[number % 2]}.json").read_text())
        for visit in truth["visits"]:
            start, end = (visit[key] + number * PIECE_SECONDS for key in ("start", "end"))
            own = [each for each in people if each["start"] < end and start < each["end"]]
            visits += 1
            if len(own) == 1:
                errors.append(max(abs(own[0]["start"] - start), abs(own[0]["end"] - end)))
    crossings = sum(int(row["count"] or 0) for row in run.counts)
    others = Counter((each["label"], each["moved"]) for each in run.appearances if each not in people)
    print(f"       {crossings} crossings; other appearances, by class and whether they moved: {dict(others)}")
    return verdict(
        f"{len(errors)} of {visits} visitors found once, in {len(people)} moving people; "
        f"the worst time is {max(errors, default=0):.1f} s off",
        is_met=len(errors) == visits == len(people) and max(errors) <= 2,
    )


def check_growth(short: Run, long: Run) -> list[bool]:
    growth = long.cpu_seconds / short.cpu_seconds
    memory = f"{long.megabytes:.0f} MB against {short.megabytes:.0f}"
    report = f"its report of {len(long.appearances)} appearances has {long.report_megabytes:.1f} MB"
    return [
        verdict(f"ten times the footage takes {growth:.1f}x the CPU time", is_met=growth <= 10),
        verdict(f"and {memory}", is_met=long.megabytes <= 1.2 * short.megabytes),
        verdict(report, is_met=long.report_megabytes < 15),
    ]


def hour(footage: Path, options: Sequence[object]) -> list[bool]:
    """Scan six minutes and an hour. Decoding is timed before and after, since the machine's load changes it."""
    folders = recorder_folder(footage, 2), recorder_folder(footage, 20)
    scan(folders[0], [*options, "--end", 60])  # It fills the cache of compiled models, so that both runs are alike.
    before = sum(decoding_seconds(footage / f"{name}.mp4") for name in PIECES)
    short, long = (scan(folder, [*options, *MIDDLE]) for folder in folders)
    decoding = 5 * (before + sum(decoding_seconds(footage / f"{name}.mp4") for name in PIECES))
    ratio = long.cpu_seconds / decoding
    print(f"       the hour took {long.wall_seconds:.0f} s, on {long.cpu_seconds / long.wall_seconds:.1f} cores")
    return [
        check_visitors(footage, long, 20),
        verdict(f"{long.cpu_seconds:.0f} s of CPU time, {ratio:.2f}x decoding's {decoding:.0f} s", is_met=ratio <= 1.5),
        *check_growth(short, long),
    ]


def busy(footage: Path, options: Sequence[object]) -> list[bool]:
    """Scan a highway 2 and 20 times over, for the growth that comes with many appearances."""
    runs = []
    for times in (2, 20):
        with tempfile.TemporaryDirectory() as folder:
            for number in range(times):
                Path(folder, f"{number}.mp4").symlink_to(SHARED / "fixed-cameras/highway.mp4")
            runs.append(scan(Path(folder), [*options, *REAL["highway"], "--join"]))
    return check_growth(*runs)


def pieces(footage: Path, options: Sequence[object]) -> list[bool]:
    """Cut videos into files of about 7 s without encoding them again, so that most visitors are in several."""
    recorder_folder(footage, 2)
    verdicts = []
    for video, own in ((footage / "night.mp4", MIDDLE), (SHARED / "fixed-cameras/highway.mp4", REAL["highway"])):
        with tempfile.TemporaryDirectory() as folder:
            cutting = "-c", "copy", "-f", "segment", "-segment_time", "7", "-reset_timestamps", "1"
            subprocess.run(
                ["ffmpeg", "-v", "error", "-i", video, *cutting, f"{folder}/{video.stem}-%03d.mp4"], check=True
            )
            files = len(list(Path(folder).iterdir()))
            whole, parts = scan(video, [*options, *own]), scan(Path(folder), [*options, *own, "--join"])
        found = [[each | {"source": None} for each in run.appearances] for run in (whole, parts)]
        counts = [[row | {"camera": ""} for row in run.counts] for run in (whole, parts)]
        text = f"{video.name} as 1 file and as {files}: {len(found[0])} and {len(found[1])} appearances"
        verdicts.append(verdict(text, is_met=found[0] == found[1] and counts[0] == counts[1]))
    return verdicts


def labelled_routes(zones: Sequence[str]) -> Counter[tuple[str, str]]:
    """Count the labelled people of vtest.avi by the first and the last zone that their feet are in."""
    polygons = {zone.name: np.array(zone.points, np.float32) for zone in (parse_zone(text, "") for text in zones)}
    visited: dict[int, list[str]] = {}
    labels = np.loadtxt(SHARED / "tracking/gt.txt", delimiter=",")
    for _, person, left, top, width, height, *_ in sorted(labels.tolist()):
        feet = min(max(left + width / 2, 0), 767), min(top + height, 575)
        inside = [name for name, polygon in polygons.items() if cv2.pointPolygonTest(polygon, feet, False) >= 0]
        visited.setdefault(int(person), []).extend(inside)
    return Counter((names[0], names[-1]) for names in visited.values() if names)


def turns(footage: Path, options: Sequence[object]) -> list[bool]:
    """A turning movement is an appearance that ends in another zone than it began in."""
    verdicts = []
    for name, zones in ARMS.items():
        flags = [word for zone in zones for word in ("--zone", zone)]
        run = scan(SHARED / "tracking/vtest.avi", [*options, *flags, "--classes", "person", "--anchor-point", "bottom"])
        routes = Counter((each["from"], each["to"]) for each in run.appearances if each["moved"] and each["from"])
        ours, truth = (
            Counter({route: count for route, count in counts.items() if route[0] != route[1]})
            for counts in (routes, labelled_routes(zones))
        )
        wrong = (ours - truth).total() + (truth - ours).total()
        print(f"       ours, labelled: { {route: (ours[route], truth[route]) for route in sorted(ours | truth)} }")
        text = f"{name}: {ours.total()} turning movements against {truth.total()}; the cells differ by {wrong} in all"
        verdicts.append(verdict(text, is_met=wrong <= 0.1 * truth.total()))
    return verdicts


def real(footage: Path, options: Sequence[object]) -> list[bool]:
    verdicts = []
    for name, own in REAL.items():
        run = scan(SHARED / f"fixed-cameras/{name}.mp4", [*options, *own])
        moved = sum(each["moved"] for each in run.appearances)
        found = sum(int(row["count"]) for row in run.counts) if run.counts else moved
        text = f"{name}: {found} of {REAL_TRUTH[name]}, with {moved} moving appearances"
        verdicts.append(verdict(text, is_met=found == REAL_TRUTH[name]))
    return verdicts


def peer(footage: Path, options: Sequence[object], python: Path, model: Path) -> None:
    """Compare CPU times on the three minutes of day, both at 5 FPS. Only ours includes start-up and a report."""
    recorder_folder(footage, 2)
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "yolo_openvino_model")  # Ultralytics knows the format by this name.
        export.symlink_to(model.resolve())
        command = [python, HERE / "peer/track_video.py", export, footage / "day.mp4", "4"]
        theirs = float(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1])
    ours = scan(footage / "day.mp4", options).cpu_seconds
    print(f"       {ours:.1f} s of CPU time against Ultralytics' {theirs:.1f} s: {theirs / ours:.1f}x")


def main() -> int:
    steps = {"hour": hour, "busy": busy, "pieces": pieces, "turns": turns, "real": real}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--only", choices=[*steps, "peer"])
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python")
    parser.add_argument("--model", type=Path, default=SHARED / "models/yolo11n-ir")
    parser.add_argument("--fps", type=float, help="in place of scan's own rate")
    asked = parser.parse_args()
    options = ["--model", asked.model, "--device", "CPU", *(("--fps", asked.fps) if asked.fps else ())]
    verdicts = [
        met for name, step in steps.items() if asked.only in (None, name) for met in step(asked.footage, options)
    ]
    if asked.only in (None, "peer"):
        peer(asked.footage, options, asked.peer, asked.model)
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
