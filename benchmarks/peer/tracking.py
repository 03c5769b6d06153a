"""The peer's side of benchmarks/tracking.py: Ultralytics' trackers, and motmetrics as the judge.

It runs in the peer's environment. Tracks are exchanged as text rows of frame (from 0), id, x1, y1, x2, y2.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np


def track(model: Path, video: Path, tracker: str, output: Path) -> None:
    """Follow the people in a video with one of Ultralytics' trackers at its defaults."""
    from ultralytics import YOLO

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        # Ultralytics recognises an export by its folder's name.
        network = YOLO(shutil.copytree(model, Path(folder) / "peer_openvino_model"), task="detect")
        results = network.track(str(video), tracker=f"{tracker}.yaml", classes=[0], stream=True, verbose=False)
        for frame, result in enumerate(results):
            if result.boxes.id is not None:
                pairs = zip(result.boxes.id.tolist(), result.boxes.xyxy.tolist(), strict=True)
                rows += [(frame, track_id, *box) for track_id, box in pairs]
    np.savetxt(output, rows, fmt="%g")


def score(truth_file: Path, tracks_file: Path) -> None:
    """Print motmetrics' verdict as JSON. Boxes pair at an IoU of 0.5."""
    import motmetrics

    truth, tracks = np.loadtxt(truth_file, ndmin=2), np.loadtxt(tracks_file, ndmin=2)
    accumulator = motmetrics.MOTAccumulator()
    for frame in np.union1d(truth[:, 0], tracks[:, 0]):
        real, found = truth[truth[:, 0] == frame], tracks[tracks[:, 0] == frame]
        # motmetrics' own `iou_matrix` calls a function that NumPy 2 removed; `boxiou` is the arithmetic behind it.
        first, second = (np.hstack([rows[:, 2:4], rows[:, 4:6] - rows[:, 2:4]]) for rows in (real, found))
        distances = 1 - motmetrics.distances.boxiou(first[:, None], second[None])
        accumulator.update(real[:, 1], found[:, 1], np.where(distances > 0.5, np.nan, distances), frameid=int(frame))
    summary = motmetrics.metrics.create().compute(accumulator, metrics=["idf1", "mota", "num_switches"]).iloc[0]
    print(json.dumps({**summary.to_dict(), "identities": len(set(tracks[:, 1]))}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    tracking = commands.add_parser("track")
    tracking.set_defaults(command=track)
    for name, kind in (("model", Path), ("video", Path), ("tracker", str), ("output", Path)):
        tracking.add_argument(name, type=kind)
    scoring = commands.add_parser("score")
    scoring.set_defaults(command=score)
    for name in ("truth_file", "tracks_file"):
        scoring.add_argument(name, type=Path)
    arguments = vars(parser.parse_args())
    arguments.pop("command")(**arguments)
