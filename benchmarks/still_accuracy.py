"""`--skip-still` against inferring every frame: the same crossings within 1 a line, and IDF1 within 1.

    python benchmarks/still_accuracy.py [--model FOLDER] [--clips NAME...] [--peer PYTHON]

Each frame is inferred once, and both runs share that answer. The peer's Python needs trackeval.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from tracking import HERE, SHARED, LabelledClip, judge, share_labels, verdict

import yoloscope
from yoloscope.model.model import Model
from yoloscope.model.options import Job
from yoloscope.model.prediction import Prediction
from yoloscope.results import ArrayPicture, Frame
from yoloscope.sources.opening import open_source

CLIPS = {
    "vtest": SHARED / "tracking" / "vtest.avi",
    "car-detection": SHARED / "videos" / "car-detection.mp4",
    **{name: SHARED / "tracking" / "more" / name / "clip.mp4" for name in ("TUD-Stadtmitte", "KITTI-17", "MOT16-11")},
}
_NO_FRAME = Frame(ArrayPicture(np.zeros((1, 1, 3), np.uint8)))


def infer_once(model: Model) -> None:
    predict, known = model.predict, dict[tuple[str, int], Prediction]()

    def remembered(frame: Frame, floor: float, job: Job = "latency") -> Prediction:
        if (key := (frame.source, frame.index)) not in known:
            known[key] = replace(predict(frame, floor, job), frame=_NO_FRAME)
        return replace(known[key], frame=frame)

    model.predict = remembered  # type: ignore[method-assign]


def follow(clip: Path, model: Model, classes: str | None, *, skip_still: bool) -> tuple[list, list[int], float]:
    """The tracks, the crossings of three upright and three level lines, and the share of still frames."""
    with open_source(str(clip)) as source:
        width, height = source.size
    lines = {f"x{part}": (width * part // 4, 0, width * part // 4, height) for part in (1, 2, 3)}
    lines |= {f"y{part}": (0, height * part // 4, width, height * part // 4) for part in (1, 2, 3)}
    tracks, still = [], []
    for result in yoloscope.run(clip, model, classes=classes, lines=lines, skip_still=skip_still):
        pairs = zip(result.detections.track_ids.tolist(), result.detections.xyxy.tolist(), strict=True)
        tracks += [(result.frame.index, track_id, *box) for track_id, box in pairs if track_id > 0]
        still.append(result.still)
    return tracks, [sum(result.counts[name].values()) for name in lines], float(np.mean(still))


def idf1(peer: Path, clip: LabelledClip, tracks: list) -> float:
    rows = [(index + 1, track_id, x1, y1, x2 - x1, y2 - y1, 1) for index, track_id, x1, y1, x2, y2 in tracks]
    frames = int(max(np.loadtxt(clip.labels, delimiter=",")[:, 0].max(), rows[-1][0]))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        share_labels({clip: frames}, 1, folder)
        (folder / "tracks" / "yoloscope").mkdir(parents=True)
        np.savetxt(folder / "tracks" / "yoloscope" / f"{clip.name}.txt", rows, "%g", ",")
        return judge(peer, folder)["yoloscope"][clip.name]["idf1"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir")
    parser.add_argument("--clips", nargs="+", choices=CLIPS, default=CLIPS)
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    options = parser.parse_args()
    model, crossing_gap, idf1_gap = yoloscope.load(options.model), 0, 0.0
    infer_once(model)
    print("| Clip | Still | Crossings | With `--skip-still` | IDF1 | With `--skip-still` |\n" + "| --- " * 6 + "|")
    for name in options.clips:
        labels = CLIPS[name].with_name("gt.txt")
        classes = "person" if labels.exists() else None
        every, skipping = (follow(CLIPS[name], model, classes, skip_still=skips) for skips in (False, True))
        scores = [
            idf1(options.peer, LabelledClip(name, CLIPS[name], labels), run[0])
            for run in (every, skipping)
            if labels.exists()
        ]
        crossing_gap = max(crossing_gap, *np.abs(np.subtract(every[1], skipping[1])))
        idf1_gap = max(idf1_gap, float(np.ptp(scores or [0])))
        cells = [" ".join(map(str, run[1])) for run in (every, skipping)] + ([f"{s:.1f}" for s in scores] or ["", ""])
        print(f"| {name} | {skipping[2]:.0%} | {' | '.join(cells)} |", flush=True)
    counts = verdict(f"\nCrossings differ by at most {crossing_gap} a line, and may by 1", crossing_gap <= 1)
    return 0 if verdict(f"IDF1 differs by at most {idf1_gap:.1f}, and may by 1", idf1_gap <= 1) and counts else 1


if __name__ == "__main__":
    sys.exit(main())
