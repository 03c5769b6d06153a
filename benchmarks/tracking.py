"""Tracking and counting against their targets: identities, counts and cost.

    python benchmarks/tracking.py [--only accuracy|speed] [--leave-one-out] [--peer PYTHON] [--model FOLDER] [--every 2]

The peer's Python needs ultralytics, lap and trackeval. The exit code is 1 if a target is missed.
"""

import argparse
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

import yoloscope
from yoloscope.analytics.counters import LineCounter, Moment, Position, hysteresis_px
from yoloscope.analytics.counting import Analysis
from yoloscope.analytics.tracker import thumbnail_size
from yoloscope.config import Config
from yoloscope.pictures import ArrayPicture, Pixels, Size
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.regions import Line, Zone
from yoloscope.results import NO_TRACK, Detections, Frame

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
CONF = 0.25
LINES = [Line(f"x{x}", ((x, 0), (x, 576))) for x in range(288, 481, 32)]
PEERS = {
    "tracktrack": "TrackTrack, Ultralytics' default",
    "bytetrack": "ByteTrack",
    "botsort": "BoT-SORT",
    "ocsort": "OC-SORT",
    "deepocsort": "Deep OC-SORT",
    "fasttrack": "FastTracker",
}
CHOICES = {
    "pairing._MAX_COST": (9.5, 10.5, 11.5),
    "track.LOST_SECONDS": (1.5, 2, 3),
    "track._LEFT_SECONDS": (0.25, 0.5, 2),
    "tracker._EVIDENCE_FOR_ID": (0.4, 0.7, 1.2),
    "matching._APPEARANCE_COST": (15, 25, 35),
    "matching._ALIKE": (0.1, 0.15, 0.2),
    "matching._SCORE_COST": (1.5, 2.5, 3.5),
    "matching._WEAK_COST": (1.5, 3, 4.5),
    "matching._TRIAL_COST": (2, 3, 4),
    "kalman._CENTRE_NOISE": (0.07**2, 0.09**2, 0.11**2),
    "kalman._SIZE_NOISE": (0.1**2, 0.13**2, 0.17**2),
    "kalman._LONG_SIDE_TRUST": (0, 0.5, 1),
    "kalman._ACCELERATION": (0.03, 0.06, 0.12),
}
"""The constants that --leave-one-out chooses, each among three values."""
_TRIPLES = np.array(list(itertools.product(range(3), repeat=3)))
TRIALS = _TRIPLES @ _TRIPLES[[1, 3, 4, 5, *range(9, 18)]].T % 3
"""The orthogonal array L27: in 27 trials, each value of a constant meets each value of every other equally often."""

Tracks = NDArray[np.float64]
"""MOTChallenge's rows: frame (from 1), id, left, top, width, height and more."""
Seen = list[tuple[Frame, Detections]]
Scores = dict[str, dict[str, dict[str, float]]]
"""By tracker, clip and measure."""


class LabelledClip(NamedTuple):
    name: str
    video: Path
    labels: Path


VTEST = LabelledClip("PETS09-S2L1", SHARED / "tracking" / "vtest.avi", SHARED / "tracking" / "gt.txt")
POOLED = [
    LabelledClip(path.name, path / "clip.mp4", path / "gt.txt") for path in sorted(SHARED.glob("tracking/more/*/"))
]
CLIPS = [*POOLED, VTEST]


@dataclass(frozen=True)
class Thumbnail:
    """All that the tracker takes from a picture, so that whole clips fit in memory."""

    size: Size
    bgr: Pixels

    def pixels(self, size: Size | None = None) -> Pixels:
        assert size == self.bgr.shape[1::-1]
        return self.bgr

    def grey(self, size: Size) -> Pixels:
        return ArrayPicture(self.bgr).grey(size)


def verdict(text: str, met: bool) -> bool:
    print(f"{text}: {'met' if met else 'MISSED'}")
    return met


def detect(clip: LabelledClip, model: Path, every: int) -> Seen:
    seen = []
    for result in itertools.islice(
        yoloscope.run(clip.video, model, classes="person", conf=Analysis.FLOOR), 0, None, every
    ):
        picture = result.frame.picture
        thumbnail = Thumbnail(picture.size, picture.pixels(thumbnail_size(picture.size)))
        seen.append((replace(result.frame, picture=thumbnail), result.detections))
    return seen


def share_labels(clips: dict[LabelledClip, int], every: int, folder: Path) -> None:
    """Lay out the labels of clips with so many frames as peer/tracking.py reads them."""
    about = {}
    for clip, frames in clips.items():
        (folder / clip.name / "gt").mkdir(parents=True)
        labels = np.loadtxt(clip.labels, delimiter=",")
        labels = labels[(labels[:, 0] - 1) % every == 0]
        labels[:, 0] = (labels[:, 0] - 1) / every + 1
        np.savetxt(folder / clip.name / "gt" / "gt.txt", labels, "%g", ",")
        about[clip.name] = {"video": str(clip.video), "frames": frames, "every": every, "pooled": clip in POOLED}
    (folder / "clips.json").write_text(json.dumps(about))


def share(clips: dict[LabelledClip, Seen], every: int, folder: Path) -> None:
    """The same with the detections."""
    share_labels({clip: len(seen) for clip, seen in clips.items()}, every, folder)
    for clip, seen in clips.items():
        rows = [
            (number, *box, score)
            for number, (_, found) in enumerate(seen, 1)
            for box, score in zip(found.xyxy, found.scores, strict=True)
        ]
        np.savetxt(folder / clip.name / "detections.txt", rows)


def track(clip: LabelledClip, seen: Seen, folder: Path) -> list[int]:
    """Write the objects that `run` would show with an id, and return its count at each line."""
    analysis, rows = Analysis(LINES if clip == VTEST else ()), []
    for number, (frame, detections) in enumerate(seen, 1):
        shown = analysis.update(frame, detections, CONF).detections
        assert shown.track_ids is not None
        for track_id, (x1, y1, x2, y2) in zip(shown.track_ids, shown.xyxy, strict=True):
            if track_id != NO_TRACK:
                rows.append((number, track_id, x1, y1, x2 - x1, y2 - y1, 1))
    analysis.finish()
    folder.mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / f"{clip.name}.txt", rows, "%g", ",")
    return [sum(tally.totals().values()) for tally in analysis.tallies]


def track_all(clips: dict[LabelledClip, Seen], folder: Path) -> list[int]:
    return {clip: track(clip, seen, folder) for clip, seen in clips.items()}[VTEST]


def crossings(path: Path) -> list[int]:
    """What yoloscope's counter makes of the tracks in this file at each line."""
    tracks: Tracks = np.loadtxt(path, delimiter=",", ndmin=2)
    tracks = tracks[np.argsort(tracks[:, 0], kind="stable"), :6]
    now = Moment("", 0, 0, None)
    positions = [
        Position(int(track_id), "person", (left + width / 2, top + height / 2), hysteresis_px((0, 0, width, height)))
        for _, track_id, left, top, width, height in tracks.tolist()
    ]
    ids = sorted({position.track_id for position in positions})
    return [len([*counter.see(now, positions), *counter.forget(now, ids)]) for counter in map(LineCounter, LINES)]


def ask_peer(peer: Path, command: str, folder: Path) -> None:
    subprocess.run([peer, HERE / "peer" / "tracking.py", command, folder], check=True)


def judge(peer: Path, folder: Path) -> Scores:
    ask_peer(peer, "score", folder)
    scores: Scores = json.loads((folder / "scores.json").read_text())
    return scores


@contextmanager
def constants(levels: Iterable[int]) -> Iterator[None]:
    with ExitStack() as patches:
        for (name, values), level in zip(CHOICES.items(), levels, strict=True):
            patches.enter_context(patch(f"yoloscope.analytics.{name}", values[level]))
        yield


def leave_one_out(clips: dict[LabelledClip, Seen], peer: Path, folder: Path) -> list[int]:
    """Track each clip with every constant at the value that has the best mean HOTA on the other clips.

    It returns the counts so made.
    """
    for number, levels in enumerate(TRIALS):
        with constants(levels):
            track_all(clips, folder / "tracks" / str(number))
    scores, counts, chosen = judge(peer, folder), {}, []
    shutil.rmtree(folder / "tracks")
    for clip, seen in clips.items():
        hota = [
            sum(scores[str(number)][other.name]["hota"] for other in clips if other != clip)
            for number in range(len(TRIALS))
        ]
        chosen.append([int(np.bincount(column, hota).argmax()) for column in TRIALS.T])
        with constants(chosen[-1]):
            counts[clip] = track(clip, seen, folder / "tracks" / "left-out")
    print(f"Chosen without {', '.join(clip.name for clip in clips)} in turn:")
    for (name, values), picks in zip(CHOICES.items(), zip(*chosen, strict=True), strict=True):
        print(f"  {name}: {', '.join(f'{values[level]:g}' for level in picks)}")
    return counts[VTEST]


def accuracy(clips: dict[LabelledClip, Seen], peer: Path, folder: Path, *, leaves_out: bool) -> bool:
    counts = {"left-out": leave_one_out(clips, peer, folder)} if leaves_out else {}
    counts["yoloscope"] = track_all(clips, folder / "tracks" / "yoloscope")
    ask_peer(peer, "track", folder)
    counts |= {name: crossings(folder / "tracks" / name / f"{VTEST.name}.txt") for name in PEERS}
    true_counts, scores = crossings(folder / VTEST.name / "gt" / "gt.txt"), judge(peer, folder)
    errors = {name: float(np.abs(np.subtract(counted, true_counts)).mean()) for name, counted in counts.items()}
    columns = ["Tracker", "HOTA", "IDF1", "Id switches", *(f"HOTA, {clip.name}" for clip in clips), "Count error"]
    print(f"The first three figures are pooled over {', '.join(clip.name for clip in POOLED)}.\n")
    print(f"| {' | '.join(columns)} |\n" + "| --- " * len(columns) + "|")
    for name, error in errors.items():
        pooled, each = scores[name]["pooled"], (f"{scores[name][clip.name]['hota']:.1f}" for clip in clips)
        print(
            f"| {PEERS.get(name, name)} | {pooled['hota']:.1f} | {pooled['idf1']:.1f} | {pooled['switches']} "
            f"| {' | '.join(each)} | {error:.1f} |"
        )
    ours = "left-out" if leaves_out else "yoloscope"
    lead = scores[ours]["pooled"]["hota"] - max(scores[name]["pooled"]["hota"] for name in PEERS)
    extra_switches = scores[ours]["pooled"]["switches"] - scores["bytetrack"]["pooled"]["switches"]
    print()
    verdicts = (
        verdict(f"HOTA {lead:+.2f} against the best peer, at least +2", lead >= 2),
        verdict("No more id switches than ByteTrack", extra_switches <= 0),
        verdict("Mean count error under 0.5", errors[ours] < 0.5),
    )
    return all(verdicts)


def crowd_ms(objects: int) -> list[float]:
    """CPU times of `Analysis.update` for people who walk through each other, with a line and a zone."""
    random, size = np.random.default_rng(0), np.array([1920, 1080])
    picture = ArrayPicture(random.integers(0, 256, (1080, 1920, 3), np.uint8))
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
        started = time.thread_time()
        analysis.update(Frame(picture, "crowd", index, index / 30), found, CONF)
        times.append(1000 * (time.thread_time() - started))
    return times


def cpu_share(model: Path, config: Config) -> float:
    """The percentage of a run's CPU time that goes to NMS, tracking and counting, which all run on this thread.

    Both parts come from the same run, so a machine whose speed wanders cannot blur it as it would two runs' FPS.
    """
    pipeline, detector = Pipeline(config.but(source=str(VTEST.video))), Detector(yoloscope.load(model))
    pipeline.configure(pipeline.config, detector)
    size = pipeline.open().size
    assert size is not None
    detector.prepare([size], "throughput")
    own, whole = time.thread_time(), time.process_time()
    pipeline.run()
    pipeline.close()
    return 100 * (time.thread_time() - own) / (time.process_time() - whole)


def speed(model: Path) -> bool:
    regions = Config.parse(classes="person", line=("384,0,384,576",), zone=("470,170,730,230,700,380,450,330",))
    cost = cpu_share(model, regions) - cpu_share(model, Config.parse(classes="person"))
    cheap = verdict(f"Tracking, a line and a zone take {cost:.1f}% of the CPU time, at most 8%", cost <= 8)
    for objects in (10, 200):
        print(f"{objects} objects: {statistics.median(crowd_ms(objects)):.1f} ms a frame")
    return cheap


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir")
    parser.add_argument("--every", type=int, default=1, help="measure accuracy on every nth frame")
    parser.add_argument("--leave-one-out", action="store_true", help="also track each clip as the others would choose")
    options = parser.parse_args()
    for needed in (VTEST.video, options.model, *([] if options.only == "speed" else [options.peer])):
        if not needed.exists():
            parser.error(f"{needed} does not exist")
    met = True
    if options.only != "speed":
        clips = {clip: detect(clip, options.model, options.every) for clip in CLIPS}
        with tempfile.TemporaryDirectory() as scratch:
            share(clips, options.every, Path(scratch))
            met &= accuracy(clips, options.peer, Path(scratch), leaves_out=options.leave_one_out)
    if options.only != "accuracy":
        met &= speed(options.model)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
