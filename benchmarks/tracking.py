"""Tracking and counting against their targets: identities, counts and cost.

    python benchmarks/tracking.py [--only accuracy|speed] [--peer PYTHON] [--model FOLDER] [--every 2]

The peer's Python needs ultralytics, openvino, lap and motmetrics. The exit code is 1 if a target is missed.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

import yoloscope
from yoloscope.analytics.counters import LineCounter, Moment, Sighting, hysteresis_px
from yoloscope.analytics.counting import Analysis
from yoloscope.config import Config
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.regions import Line, Zone
from yoloscope.results import ArrayPicture, Detections, Frame

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
CLIP = SHARED / "tracking" / "vtest.avi"
LINES = [Line(f"x{x}", ((x, 0), (x, 576))) for x in range(288, 481, 32)]
LINE_OPTIONS = [f"--line={line.name}={','.join(map(str, np.ravel(line.points)))}" for line in LINES]
PEER_TRACKERS = {"Ultralytics ByteTrack": "bytetrack", "Ultralytics BoT-SORT": "botsort"}

Tracks = NDArray[np.float64]
"""Rows of frame (from 0), id, x1, y1, x2, y2."""


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def our_command(video: Path, model: Path, *options: object) -> list[str]:
    arguments = ("run", video, "--model", model, "--classes", "person", "--results", "-", *options)
    return [sys.executable, "-m", "yoloscope", *map(str, arguments)]


def verdict(text: str, met: bool) -> bool:
    print(f"{text}: {'met' if met else 'MISSED'}")
    return met


def labelled_tracks(every: int) -> Tracks:
    rows = np.loadtxt(SHARED / "tracking" / "gt.txt", delimiter=",")[:, :6]
    rows[:, 0] -= 1
    rows[:, 4:] += rows[:, 2:4]
    rows = rows[rows[:, 0] % every == 0]
    rows[:, 0] /= every
    return rows[np.argsort(rows[:, 0], kind="stable")]


def thinned_clip(every: int, path: Path) -> Path:
    """Every nth frame at its own time, without further loss."""
    with av.open(CLIP) as source, av.open(path, "w") as target:
        video = source.streams.video[0]
        stream = target.add_stream("ffvhuff", rate=video.average_rate / every)
        stream.width, stream.height, stream.pix_fmt = video.width, video.height, "yuv420p"
        for index, frame in enumerate(islice(source.decode(video), 0, None, every)):
            frame.pts, frame.time_base = index, every / video.average_rate
            target.mux(stream.encode(frame))
        target.mux(stream.encode())
    return path


def crossings(tracks: Tracks) -> list[int]:
    """What yoloscope's counter makes of these tracks at each line."""
    now, boxes = Moment("", 0, 0, None), tracks[:, 2:].astype(np.float32)
    sightings = [
        Sighting(int(track_id), "person", ((x1 + x2) / 2, (y1 + y2) / 2), margin_px)
        for (_, track_id, x1, y1, x2, y2), margin_px in zip(tracks.tolist(), hysteresis_px(boxes), strict=True)
    ]
    ids = sorted({sighting.track_id for sighting in sightings})
    return [len([*counter.see(now, sightings), *counter.forget(now, ids)]) for counter in map(LineCounter, LINES)]


def accuracy(peer: Path, model: Path, every: int, scratch: Path) -> bool:
    peer_script = HERE / "peer" / "tracking.py"
    video = CLIP if every == 1 else thinned_clip(every, scratch / "thinned.avi")
    truth = labelled_tracks(every)
    np.savetxt(scratch / "truth.txt", truth)

    records = output_of(*our_command(video, model, *LINE_OPTIONS, "--events", scratch / "events.csv")).splitlines()
    ours = [
        (record["frame"], found["track_id"], *found["box"])
        for record in map(json.loads, records)
        for found in record["objects"]
        if "track_id" in found
    ]
    np.savetxt(scratch / "yoloscope.txt", ours)
    with (scratch / "events.csv").open(encoding="utf-8-sig", newline="") as file:
        events = Counter(row["name"] for row in csv.DictReader(file))
    counts = {"yoloscope": [events[line.name] for line in LINES]}
    for name, tracker in PEER_TRACKERS.items():
        output_of(peer, peer_script, "track", model, video, tracker, scratch / f"{name}.txt")
        counts[name] = crossings(np.loadtxt(scratch / f"{name}.txt", ndmin=2))

    true_counts, idf1, errors = crossings(truth), {}, {}
    print(f"{model.name}, {len(records)} frames. Crossings at {', '.join(line.name for line in LINES)}.\n")
    print("| Tracks | IDF1 | MOTA | Switches | Identities | Crossings | Mean error |\n" + "| --- " * 7 + "|")
    print(f"| Labelled | | | | {len(set(truth[:, 1]))} | {' '.join(map(str, true_counts))} | |")
    for name, counted in counts.items():
        score = json.loads(output_of(peer, peer_script, "score", scratch / "truth.txt", scratch / f"{name}.txt"))
        idf1[name], errors[name] = 100 * score["idf1"], float(np.abs(np.subtract(counted, true_counts)).mean())
        print(
            f"| {name} | {idf1[name]:.1f} | {100 * score['mota']:.1f} | {score['num_switches']:.0f} "
            f"| {score['identities']} | {' '.join(map(str, counted))} | {errors[name]:.1f} |"
        )
    print()
    ahead = verdict("IDF1 above both peers", idf1["yoloscope"] > max(idf1[name] for name in PEER_TRACKERS))
    return verdict("Mean count error at most 2", errors["yoloscope"] <= 2) and ahead


def frames_per_second(command: list[str]) -> float:
    """From the first result to the last, so that start-up does not dilute the cost."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        times = [time.perf_counter() for _ in process.stdout or ()]
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed.")
    return (len(times) - 1) / (times[-1] - times[0])


def crowd_ms(objects: int) -> list[float]:
    """Times of `Analysis.update` for people who walk through each other, with a line and a zone."""
    random, size = np.random.default_rng(0), np.array([1920, 1080])
    picture = ArrayPicture(np.zeros((1080, 1920, 3), np.uint8))
    analysis = Analysis(
        [Line("a", ((960, 0), (960, 1080))), Zone("b", ((200, 200), (900, 250), (800, 900), (99, 800)))]
    )
    starts, speeds = random.uniform(0, size, (objects, 2)), random.normal(0, 60, (objects, 2))
    times = []
    for index in range(600):
        centres = np.abs((starts + speeds * index / 30) % (2 * size) - size)
        boxes = np.hstack([centres - (20, 50), centres + np.array([20, 50])]) + random.normal(0, 2, (objects, 4))
        scores = random.uniform(0.2, 0.95, objects).astype(np.float32)
        found = Detections(boxes.astype(np.float32), scores, np.zeros(objects, np.int64), ("person",))
        found = found[np.argsort(-scores)]
        started = time.perf_counter()
        analysis.update(Frame(picture, "crowd", index, index / 30), found, 0.25)
        times.append(1000 * (time.perf_counter() - started))
    return times


def cpu_share(model: Path, config: Config) -> float:
    """The percentage of a run's CPU time that goes to NMS, tracking and counting, which all run on this thread.

    Both parts come from the same run, so a machine whose speed wanders cannot blur it as it does two runs' FPS.
    """
    pipeline, detector = Pipeline(config.but(source=str(CLIP))), Detector(yoloscope.load(model))
    pipeline.configure(pipeline.config, detector)
    detector.prepare(pipeline.open().size, "throughput")
    own, whole = time.thread_time(), time.process_time()
    pipeline.run()
    pipeline.close()
    return 100 * (time.thread_time() - own) / (time.process_time() - whole)


def speed(model: Path, runs: int) -> bool:
    plain = our_command(CLIP, model)
    counting = our_command(CLIP, model, LINE_OPTIONS[3], "--zone=470,170,730,230,700,380,450,330")
    output_of(*counting, "--frames", 5)
    rates: dict[bool, list[float]] = {False: [], True: []}
    for run in range(runs):
        for counts in (run % 2 == 0, run % 2 == 1):
            rates[counts].append(frames_per_second(counting if counts else plain))
    for counts, name in ((False, "Detection alone"), (True, "With tracking, a line and a zone")):
        print(f"{name}: {statistics.median(rates[counts]):.1f} FPS ({min(rates[counts]):.1f}–{max(rates[counts]):.1f})")
    cost = statistics.median(100 * (1 - on / off) for on, off in zip(rates[True], rates[False], strict=True))
    cheap = verdict(f"Cost {cost:.1f}% of the FPS (median of {runs} pairs), at most 5%", cost <= 5)
    regions = Config(classes="person", line=("384,0,384,576",), zone=("470,170,730,230,700,380,450,330",))
    print(f"Its share of the CPU time: {cpu_share(model, regions) - cpu_share(model, Config(classes='person')):.1f}%")
    print(f"10 objects: {statistics.median(crowd_ms(10)):.2f} ms a frame")
    median, slow = np.percentile(crowd_ms(200), [50, 95])
    return verdict(f"200 objects: {median:.2f} ms a frame (p95 {slow:.2f}), at most 5 ms", median <= 5) and cheap


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    parser.add_argument(
        "--model", type=Path, default=SHARED / "models" / "yolo11n-ir", help="an OpenVINO export folder"
    )
    parser.add_argument("--every", type=int, default=1, help="measure accuracy on every nth frame")
    parser.add_argument("--runs", type=int, default=5, help="pairs of timed runs")
    options = parser.parse_args()
    for needed in (CLIP, options.model, *([] if options.only == "speed" else [options.peer])):
        if not needed.exists():
            parser.error(f"{needed} does not exist")
    met = True
    if options.only != "speed":
        with tempfile.TemporaryDirectory() as scratch:
            met &= accuracy(options.peer, options.model, options.every, Path(scratch))
    if options.only != "accuracy":
        met &= speed(options.model, options.runs)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
