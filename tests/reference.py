"""Compares results with ../shared/reference, by the rule in ../shared/README.md."""

import json

import numpy as np
from pycocotools import mask as coco_masks

from tests.support import shared


def reference(model, folder=""):
    return json.loads(shared(f"{folder}reference/{model}.json").read_text(encoding="utf-8"))


def iou(a, b):
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    both = max(width, 0) * max(height, 0)
    return both / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - both + 1e-9)


def mismatches(found, expected, least_iou=0.85):
    """What is wrong with a frame's objects, in words. Both are lists of objects in the result format."""
    problems, free = [], list(found)
    for wanted in expected:
        same = [other for other in free if other["class_id"] == wanted["class_id"]]
        if "box" in wanted:
            same = [other for other in same if iou(other["box"], wanted["box"]) >= least_iou]
            same.sort(key=lambda other: -iou(other["box"], wanted["box"]))
        if same:
            free.remove(same[0])
        if wanted["score"] >= 0.5:
            problems += _differences(same[0], wanted) if same else [f"missing {_words(wanted)}"]
    return problems + [f"unexpected {_words(other)}" for other in free if other["score"] >= 0.65]


def _words(thing):
    return f"{thing['label']} {thing['score']:.2f} {thing.get('box')}"


def _differences(found, wanted):
    if abs(found["score"] - wanted["score"]) > 0.15:
        yield f"score {found['score']} for {_words(wanted)}"
    if "mask" in wanted and (overlap := coco_masks.iou([found["mask"]], [wanted["mask"]], [0])[0, 0]) < 0.8:
        yield f"mask IoU {overlap} for {_words(wanted)}"
    if "keypoints" in wanted:
        ours, theirs = np.array(found["keypoints"]), np.array(wanted["keypoints"])
        distances = np.hypot(*(ours - theirs)[:, :2].T)[theirs[:, 2] >= 0.5]
        if distances.max(initial=0) > 12:
            yield f"keypoints {distances.max():.0f} px off for {_words(wanted)}"
    if "corners" in wanted:
        gaps = np.linalg.norm(np.array(found["corners"])[:, None] - np.array(wanted["corners"]), axis=2)
        if gaps.min(axis=0).max() > 12:
            yield f"corners {gaps.min(axis=0).max():.0f} px off for {_words(wanted)}"
