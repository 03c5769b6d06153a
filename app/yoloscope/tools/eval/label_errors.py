"""Finds the labels that are probably wrong: those with which a model disagrees confidently.

Counting a picture's errors does not find them, since it favours crowded pictures with many small objects.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from yoloscope.tools.eval.evaluation import USUAL_CONF, Evaluation
from yoloscope.tools.eval.matching import THRESHOLDS, Rows, has_flag
from yoloscope.tools.eval.overlaps import box_overlaps

LabelErrorKind = Literal["missing", "class", "box"]

_GOOD_IOU = 0.75
"""A box that fits this well is not suspected. The suspicion grows from here to the overlap that counts as a miss."""
_SAME_OBJECT_IOU = 0.1


@dataclass(frozen=True)
class LabelError:
    picture: int
    kind: LabelErrorKind
    suspicion: float
    """In 0..1: the detection's score, less whatever speaks for the label."""
    detected: str
    score: float
    labelled: str | None = None


def likely_label_errors(evaluation: Evaluation) -> list[LabelError]:
    """Every suspect, the likeliest first. They do not depend on the chosen confidence."""
    detections = evaluation.detections
    detections = detections[(detections["score"] >= USUAL_CONF) & ~has_flag(detections, "ignored")]
    labels = evaluation.labels[~has_flag(evaluation.labels, "ignored")]
    labels = labels[np.argsort(labels["picture"], kind="stable")]
    pictures = labels["picture"].copy()
    errors: list[LabelError] = []
    for own in np.split(detections, np.flatnonzero(np.diff(detections["picture"])) + 1):
        if len(own):
            start, end = np.searchsorted(pictures, [own["picture"][0], own["picture"][0] + 1])
            errors += _suspects(evaluation, own, labels[start:end])
    return sorted(errors, key=lambda error: -error.suspicion)


def _suspects(evaluation: Evaluation, detections: Rows, labels: Rows) -> Iterator[LabelError]:
    """Hold each detection of one picture against that picture's labels."""
    ious = box_overlaps(
        detections["corners"].astype(np.float64),
        labels["corners"].astype(np.float64),
        np.zeros(len(labels), bool),
        oriented=evaluation.measure == "obb",
    )
    for detection, overlaps in zip(detections, ious, strict=True):
        score = float(detection["score"])
        # A label that a better detection has found is another object.
        is_free = (labels["class_id"] == detection["class_id"]) & (labels["found_at"] <= score)
        own_iou = overlaps[is_free].max(initial=0)
        kind: LabelErrorKind
        labelled = None
        if detection["mistaken"] >= 0:
            label = evaluation.labels[detection["mistaken"]]
            kind, suspicion = "class", score - max(label["found_at"], 0)
            labelled = evaluation.classes[int(label["class_id"])]
        elif own_iou >= _SAME_OBJECT_IOU:
            kind, suspicion = "box", score * min((_GOOD_IOU - own_iou) / (_GOOD_IOU - THRESHOLDS[0]), 1)
        elif overlaps.max(initial=0) < THRESHOLDS[0]:
            kind, suspicion = "missing", score
        else:
            continue  # It is a second detection of a labelled object.
        if suspicion > 0:
            detected = evaluation.classes[int(detection["class_id"])]
            yield LabelError(int(detection["picture"]), kind, float(suspicion), detected, score, labelled)
