"""Settles what the file leaves open by trying each reading and pixel convention on the bundled pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yoloscope.model.graph.preprocess import Preprocessing
from yoloscope.model.heads.base import Candidates, Head
from yoloscope.model.identify.hints import Fit
from yoloscope.model.identify.probe import Probe, Subject, subjects
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.options import plain_name
from yoloscope.model.runtime import cache
from yoloscope.results import Floats, box_ious

CONVINCING = 0.35
"""The score × overlap on one picture that shows that a model has really found its subject."""
_FLOOD = 400  # confident candidates on one picture: the mark of a misread output


@dataclass(frozen=True)
class Verdict:
    reading: int
    convention: int
    merit: float
    """The best score × overlap with a subject. Below `CONVINCING`, the choice is only the custom."""


def hold_trial(
    probe: Probe,
    readings: Sequence[Head],
    conventions: Sequence[Preprocessing],
    labels: Sequence[str],
    fit: Fit,
    pad: int,
) -> Verdict | None:
    """The best pair, or None if every one floods the pictures with objects. The first of each is the custom."""
    key = probe.key("trial", readings, conventions, labels, fit, pad)
    if stored := cache.fetch(key, "CPU", {}):
        return Verdict(**stored[0])
    shown = subjects()
    merits = np.zeros((len(conventions), len(readings), len(shown)))
    for picture, subject in enumerate(shown):
        placement = place(subject.picture.size, probe.size, fit, centred=readings[0].centred)
        pixels = fitted_pixels(subject.picture, placement, pad)
        for convention, preprocessing in enumerate(conventions):
            outputs = probe.run(pixels, preprocessing)
            for reading, head in enumerate(readings):
                found = head.decode(outputs, probe.size, 0.1)
                xyxy = placement.to_source(found.xyxy.reshape(-1, 2, 2)).reshape(-1, 4)
                merits[convention, reading, picture] = _merit(head, found, xyxy, subject, labels)
    verdict = _judge(merits, named=_are_names(labels))
    if verdict:
        cache.keep(key, vars(verdict))
    return verdict


def _merit(head: Head, found: Candidates, xyxy: Floats, subject: Subject, labels: Sequence[str]) -> float:
    if head.task == "classify":  # ImageNet has the cat and the coffee; other label sets cannot be judged
        return found.best_score if head.class_count == 1000 and subject.label != "person" else 0
    if np.count_nonzero(found.scores > 0.5) > (_FLOOD / 8 if head.suppressed else _FLOOD):
        return -np.inf
    right = np.ones(len(xyxy), bool)
    if _are_names(labels):
        names = [index for index, label in enumerate(labels) if plain_name(label) == subject.label]
        right = np.isin(found.class_ids, names)
    clipped = xyxy.clip(0, np.array(subject.picture.size * 2, np.float32))
    overlaps = box_ious(clipped, np.array([subject.xyxy], np.float32))[:, 0]
    # The most confident candidate near the subject speaks for the reading, not the luckiest one.
    near = np.flatnonzero(right & (overlaps > 0.3))
    best = near[found.scores[near].argmax()] if len(near) else None
    return 0 if best is None else float(found.scores[best] * overlaps[best])


def _are_names(labels: Sequence[str]) -> bool:
    return bool(labels) and not labels[0].isdigit()


def _judge(merits: np.ndarray, *, named: bool) -> Verdict | None:
    totals = merits.mean(axis=2)
    peaks = np.where(np.isfinite(totals), merits.max(axis=2), 0)
    sane = np.argwhere(np.isfinite(totals))
    if not len(sane):
        return None
    convention, reading = sane[0]
    if peaks.max() >= CONVINCING:
        # Colour order alone moves a merit a little either way, so the custom stands unless it is clearly beaten.
        by_convention = totals.max(axis=1)
        best = np.flatnonzero(by_convention >= by_convention.max() * 0.75)[0]
        # Without class names any box counts, also a custom model's mistake, so it takes more to beat the custom.
        if named or peaks[convention].max() < CONVINCING < peaks[best].max() - 0.2:
            convention = best
        reading = np.flatnonzero(totals[convention] >= by_convention[convention] * 0.9)[0]
    return Verdict(int(reading), int(convention), float(peaks[convention, reading]))
