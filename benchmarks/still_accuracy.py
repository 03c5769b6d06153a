"""`--skip-still` against whole frames: AP50, IDF1, masks, counts and CPU time.

    python benchmarks/still_accuracy.py [labelled] [masks] [fixed] [--model FOLDER] [--peer PYTHON]

The peer's Python needs trackeval. The exit code is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from yoloscope.system.process import tune_process

tune_process()  # as the command line does

import numpy as np
from tracking import HERE, SHARED, LabelledClip, judge, share_labels, verdict

import yoloscope
from yoloscope.results import Detections, box_ious

LABELLED = {
    "vtest": SHARED / "tracking" / "vtest.avi",
    "TUD-Stadtmitte": SHARED / "tracking" / "more" / "TUD-Stadtmitte" / "clip.mp4",
}
VEHICLES = {"merge": ["vehicle=car,truck,bus"], "classes": "vehicle"}
PARKED = {**VEHICLES, "zones": {"a": (0, 170, 330, 130, 330, 350, 0, 350)}}
FIXED: dict[str, dict[str, Any]] = {
    "highway.mp4": {**VEHICLES, "lines": {"a": (0, 130, 300, 130)}},
    "side-street.mp4": {**VEHICLES, "lines": {"a": (0, 230, 639, 230)}},
    "one-by-one.mp4": {"classes": "person", "zones": {"a": (0, 0, 767, 0, 767, 431, 0, 431)}},
    "car-park.mp4": {**VEHICLES, "zones": {"a": (0, 0, 319, 0, 319, 241, 0, 241)}},
    "yard.mp4": {**VEHICLES, "zones": {"a": (470, 290, 640, 290, 640, 345, 470, 345)}},
    "tarpaulin.mp4": {"classes": "person", "zones": {"a": (0, 250, 150, 250, 290, 420, 290, 479, 0, 479)}},
    **dict.fromkeys(("parked-hidden.mp4", "parked-dark.mp4", "h265-whole.ts", "h265-lost-frame.ts"), PARKED),
}
"""What each clip is counted by."""
FLOOR = 0.1
TRUTH_SCORES = (0.5, 0.25)
"""Whole frames' objects from these scores up are the truth for AP50. The target is for the first."""

Truth = tuple[np.ndarray, np.ndarray]
"""A frame's xyxy and class ids."""


class Run(NamedTuple):
    found: list[Detections]
    counts: int
    """Crossings and entries."""
    inferred_share: float
    cpu_seconds: float


def run(clip: Path, model: yoloscope.Model, **options: Any) -> Run:
    started, found, shares, events = time.process_time(), [], [], Counter[str]()
    for result in yoloscope.run(clip, model, **options):
        found.append(result.detections)
        shares.append(result.inferred_share)
        events.update(event.event for event in result.events)
    return Run(found, events["cross"] + events["enter"], float(np.mean(shares)), time.process_time() - started)


def both(clip: Path, model: yoloscope.Model, **options: Any) -> tuple[Run, Run]:
    """Run with whole frames, and then with the option."""
    return run(clip, model, **options), run(clip, model, skip_still=True, **options)


def ap50(truth: Sequence[Truth], found: Sequence[Detections]) -> float:
    """Rank the detections of all classes together. One is right if it has the class of an object that it covers."""
    scores, hits = [], []
    for (xyxy, class_ids), detections in zip(truth, found, strict=True):
        ious = box_ious(detections.xyxy, xyxy) * (detections.class_ids[:, None] == class_ids)
        scores += detections.scores.tolist()
        for row in ious:
            hits.append(row.max(initial=0) >= 0.5)
            if hits[-1]:
                ious[:, row.argmax()] = 0
    ranked = np.array(hits)[np.argsort(scores)[::-1]]
    precisions = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    return 100 * np.maximum.accumulate(precisions[::-1])[::-1][ranked].sum() / sum(len(xyxy) for xyxy, _ in truth)


def people_in(labels: Path, frame_count: int) -> list[Truth]:
    rows = np.loadtxt(labels, delimiter=",", dtype=np.float32)
    boxes = (rows[rows[:, 0] == index + 1, 2:6] for index in range(frame_count))
    return [(np.hstack((xywh[:, :2], xywh[:, :2] + xywh[:, 2:])), np.zeros(len(xywh))) for xywh in boxes]


def idf1(peer: Path, clip: LabelledClip, found: Sequence[Detections]) -> float:
    rows = [
        (index + 1, track_id, x1, y1, x2 - x1, y2 - y1, 1)
        for index, detections in enumerate(found)
        for track_id, (x1, y1, x2, y2) in zip(detections.track_ids.tolist(), detections.xyxy.tolist(), strict=True)
        if track_id > 0
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        share_labels({clip: len(found)}, 1, folder)
        (folder / "tracks" / "yoloscope").mkdir(parents=True)
        np.savetxt(folder / "tracks" / "yoloscope" / f"{clip.name}.txt", rows, "%g", ",")
        return judge(peer, folder)["yoloscope"][clip.name]["idf1"]


def labelled(model: yoloscope.Model, options: argparse.Namespace) -> list[bool]:
    print("| Clip | Pixels inferred | AP50 | With the option | IDF1 | With the option |\n" + "| --- " * 6 + "|")
    losses = []
    for name, video in LABELLED.items():
        clip = LabelledClip(name, video, video.with_name("gt.txt"))
        detected = both(video, model, classes="person", conf=FLOOR)
        scores = [ap50(people_in(clip.labels, len(each.found)), each.found) for each in detected]
        scores += [idf1(options.peer, clip, each.found) for each in both(video, model, classes="person", track=True)]
        losses += scores[0] - scores[1], scores[2] - scores[3]
        print(f"| {name} | {detected[1].inferred_share:.0%} | {' | '.join(f'{s:.1f}' for s in scores)} |", flush=True)
    return [verdict(f"AP50 and IDF1 lose at most {max(losses):.1f}, and may lose 1", max(losses) <= 1)]


def masks(_: yoloscope.Model, options: argparse.Namespace) -> list[bool]:
    model, met = yoloscope.load(options.segmenter, "CPU"), []
    for name, video in LABELLED.items():
        whole, skipping = both(video, model, conf=FLOOR)
        ious, size = [], next(yoloscope.run(video, model)).frame.picture.size
        for expected, found in zip(whole.found[::5], skipping.found[::5], strict=True):
            for row in np.flatnonzero(expected.scores >= TRUTH_SCORES[0]):
                partner = box_ious(expected.xyxy[row, None], found.xyxy).argmax()
                first, second = expected.masks[row].full(size), found.masks[partner].full(size)
                ious.append((first & second).sum() / max(1, (first | second).sum()))
        mean = np.mean(ious)
        met.append(verdict(f"{name}: a mean mask IoU of {mean:.3f}, for a target of 0.9", mean >= 0.9))
    return met


def fixed(model: yoloscope.Model, _: argparse.Namespace) -> list[bool]:
    print("| Clip | Pixels inferred | AP50 | From 0.25 | Count | With the option | CPU time |\n" + "| --- " * 7 + "|")
    scores, miscounts, seconds = [], [], np.zeros(2)
    for name, counting in FIXED.items():
        video = SHARED / "fixed-cameras" / name
        (whole, skipping), counted = both(video, model, conf=FLOOR), both(video, model, **counting)
        precisions = []
        for least in TRUTH_SCORES:
            truth = [found[found.scores >= least] for found in whole.found]
            precisions.append(ap50([(found.xyxy, found.class_ids) for found in truth], skipping.found))
        scores.append(precisions[0])
        miscounts += [name] if counted[0].counts != counted[1].counts else []
        seconds += [each.cpu_seconds for each in counted]  # By now, all sizes of input have been compiled.
        cells = [f"{skipping.inferred_share:.0%}", *(f"{each:.1f}" for each in precisions)]
        cells += [*(str(each.counts) for each in counted), f"{counted[1].cpu_seconds / counted[0].cpu_seconds:.0%}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    share = seconds[1] / seconds[0]
    return [
        verdict(f"The counts differ in {', '.join(miscounts) or 'no clip'}", not miscounts),
        verdict(f"The lowest AP50 is {min(scores):.1f}, for a target of 97", min(scores) >= 97),
        verdict(f"All clips take {share:.0%} of the CPU time, for a target of 75%", share <= 0.75),
    ]


def main() -> int:
    sections = {section.__name__: section for section in (labelled, masks, fixed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir")
    parser.add_argument("--segmenter", type=Path, default=SHARED / "models" / "yolo11n-seg-ir-dynamic")
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    options = parser.parse_args()
    model = yoloscope.load(options.model, "CPU")
    met = [each for name in options.sections for each in sections[name](model, options)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
