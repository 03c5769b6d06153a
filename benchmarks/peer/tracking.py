"""The peer's side of benchmarks/tracking.py: Ultralytics' trackers, and TrackEval as the judge.

It runs in the peer's environment. The two sides share a folder that holds:

    clips.json              each clip's name, with its `video`, `frames`, `every` and `pooled`
    CLIP/detections.txt     rows of frame (from 1), x1, y1, x2, y2, score
    CLIP/gt/gt.txt          the labels, in MOTChallenge's form
    tracks/TRACKER/CLIP.txt rows of frame (from 1), id, left, top, width, height, score
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np


def track(folder: Path) -> None:
    """Give the detections and pictures to each of Ultralytics' trackers, at its defaults."""
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers.track import TRACKER_MAP
    from ultralytics.utils import YAML, IterableSimpleNamespace
    from ultralytics.utils.checks import check_yaml

    for clip, about in json.loads((folder / "clips.json").read_text()).items():
        detections, video = np.loadtxt(folder / clip / "detections.txt", np.float32), cv2.VideoCapture(about["video"])
        trackers = {
            name: kind(IterableSimpleNamespace(**YAML.load(check_yaml(f"{name}.yaml"))))
            for name, kind in TRACKER_MAP.items()
        }
        rows: dict[str, list[tuple[float, ...]]] = {name: [] for name in trackers}
        for frame in range(1, about["frames"] + 1):
            picture = video.read()[1]
            for _ in range(about["every"] - 1):
                video.grab()
            found = np.pad(detections[detections[:, 0] == frame, 1:], ((0, 0), (0, 1)))
            for name, tracker in trackers.items():
                for x1, y1, x2, y2, track_id, *_ in tracker.update(Boxes(found.copy(), picture.shape[:2]), picture):
                    rows[name].append((frame, track_id, x1, y1, x2 - x1, y2 - y1, 1))
        for name, tracks in rows.items():
            (folder / "tracks" / name).mkdir(parents=True, exist_ok=True)
            np.savetxt(folder / "tracks" / name / f"{clip}.txt", tracks, "%g", ",")


def score(folder: Path) -> None:
    """Write scores.json: by tracker, TrackEval's figures for each clip, and `pooled` over those that ask for it."""
    from trackeval.datasets import MotChallenge2DBox
    from trackeval.metrics import CLEAR, HOTA, Identity

    clips, quiet = json.loads((folder / "clips.json").read_text()), {"PRINT_CONFIG": False}
    judges, scores = (HOTA(), Identity(dict(quiet)), CLEAR(dict(quiet))), {}
    for tracker in sorted(path.name for path in (folder / "tracks").iterdir()):
        found = {}
        for clip, about in clips.items():
            places = {"GT_FOLDER": str(folder), "TRACKERS_FOLDER": str(folder / "tracks"), "TRACKER_SUB_FOLDER": ""}
            # Only the labels of MOT16 and later mark distractors, whose tracks are taken out before scoring.
            rules = {"BENCHMARK": "MOT16" if clip.startswith("MOT") else "MOT15", "SEQ_INFO": {clip: about["frames"]}}
            dataset = MotChallenge2DBox({**quiet, **places, **rules, "SKIP_SPLIT_FOL": True})
            data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data(tracker, clip), "pedestrian")
            found[clip] = [judge.eval_sequence(data) for judge in judges]
        if pooled := [clip for clip, about in clips.items() if about["pooled"]]:
            found["pooled"] = [
                judge.combine_sequences({clip: found[clip][place] for clip in pooled})
                for place, judge in enumerate(judges)
            ]
        scores[tracker] = {
            clip: {"hota": 100 * hota["HOTA"].mean(), "idf1": 100 * identity["IDF1"], "switches": int(clear["IDSW"])}
            for clip, (hota, identity, clear) in found.items()
        }
    (folder / "scores.json").write_text(json.dumps(scores))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["track", "score"])
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    {"track": track, "score": score}[options.command](options.folder)
