"""Settles what the file leaves open by trying each reading and pixel convention on the bundled pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yoloscope.model.graph.preprocess import Preprocessing
from yoloscope.model.heads.base import AnchorsMismatch, Candidates, Head, Mismatch
from yoloscope.model.identify.hints import Fit
from yoloscope.model.identify.probe import Probe, Subject, bundled, known_conventions, subjects
from yoloscope.model.letterbox import Placement, fitted_pixels, place
from yoloscope.model.options import plain_name
from yoloscope.model.runtime import cache
from yoloscope.results import box_ious

CONVINCING = 0.35
"""The score × overlap on one picture that shows that a model has really found its subject."""
FLOOD = 400
"""Confident candidates on one picture: the mark of a misread output."""
_SPECKS = 8  # confident candidates on one picture that hardly overlap: the mark of anchors that are too small
_AS_GOOD = 0.75  # of the best merit; colour order alone moves it a little either way


@dataclass(frozen=True)
class Choice:
    reading: int
    convention: int
    merit: float
    """The best score × overlap with a subject. Below `CONVINCING`, the convention is only the custom."""


class _Measures(NamedTuple):
    """Each as [convention, reading, picture]."""

    merits: np.ndarray
    agreements: np.ndarray
    specks: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        """As [convention, reading]; minus infinity for nonsense."""
        return np.where(self.specks.any(axis=2), -np.inf, self.merits.mean(axis=2))

    @property
    def peaks(self) -> np.ndarray:
        return np.where(np.isfinite(self.totals), self.merits.max(axis=2), 0)


@dataclass(frozen=True)
class Trial:
    probe: Probe
    labels: Sequence[str]
    fit: Fit
    pad: int

    def choose(self, readings: Sequence[Head], conventions: Sequence[Preprocessing]) -> Choice:
        """The best pair; the first of each is the custom. Raises Mismatch where every pair gives nonsense."""
        key = self._key("choose", readings, conventions)
        stored = cache.fetch_facts(key)
        if stored:
            return Choice(**stored)
        shown = subjects()
        measured = self._measure(readings, conventions[:1], shown)
        if not self._is_unbeatable(readings, conventions[1:], shown, measured):
            others = self._measure(readings, conventions[1:], shown)
            measured = _Measures(*map(np.concatenate, zip(measured, others, strict=True)))
        choice = _judge(measured, named=self._named)
        cache.keep(key, vars(choice))
        return choice

    def _is_unbeatable(
        self, readings: Sequence[Head], rivals: Sequence[Preprocessing], shown: Sequence[Subject], custom: _Measures
    ) -> bool:
        """Whether `_judge` would keep the custom. A rival runs only until full marks on the rest could not help it."""
        if custom.peaks.max() < CONVINCING:
            return False
        if not self._named:
            return True
        needed, known = custom.totals.max() / _AS_GOOD * len(shown), set(map(plain_name, self.labels))
        scoring = [subject for subject in shown if readings[0].task == "classify" or known & set(subject.boxes)]
        for rival in rivals:
            reachable, waiting = float(len(scoring)), iter(scoring)
            while reachable > needed:
                subject = next(waiting, None)
                if subject is None:
                    return False
                reachable -= 1 - self._measure(readings, [rival], [subject]).merits.max()
        return True

    def upholds(self, head: Head, convention: Preprocessing, other: Preprocessing) -> bool:
        """Whether the model finds its subjects under a convention, and does not do clearly better under another."""
        try:
            choice = self.choose([head], [convention, other])
        except Mismatch:
            return False
        return choice.convention == 0 and choice.merit >= CONVINCING

    def overrule(self, head: Head, stated: Preprocessing) -> Preprocessing | None:
        """Another convention, if a model that knows people misses one, and finds her near and far under that."""
        if head.task == "classify" or "person" not in map(plain_name, self.labels):
            return None
        others = [known for known in known_conventions(self.probe.port) if known.scale != stated.scale]
        others.sort(key=lambda other: other.color != stated.color)
        key = self._key("overrule", head, stated)
        facts = cache.fetch_facts(key)
        if not facts:
            facts = {"better": None if self._sees_a_person(head, stated) else self._sees_best(head, others)}
            cache.keep(key, facts)
        return None if facts["better"] is None else others[facts["better"]]

    def _sees_a_person(self, head: Head, convention: Preprocessing) -> bool:
        found = head.decode(self.probe.sample(convention), self.probe.size, 0.1)
        if self._merit(head, found, self.probe.sample_placement, bundled()) >= CONVINCING:
            return True
        return bool(self._measure([head], [convention], [bundled().from_afar()]).merits.max() >= CONVINCING / 2)

    def _sees_best(self, head: Head, conventions: Sequence[Preprocessing]) -> int | None:
        merits = self._measure([head], conventions, [bundled(), bundled().from_afar()]).merits.min(axis=(1, 2))
        return next((int(best) for best in np.flatnonzero(merits >= max(CONVINCING, merits.max() * _AS_GOOD))), None)

    def _key(self, *facts: object) -> str:
        return self.probe.key("trial", self.labels, self.fit, self.pad, facts)

    @property
    def _named(self) -> bool:
        return bool(self.labels) and not self.labels[0].isdigit()

    def _measure(
        self, readings: Sequence[Head], conventions: Sequence[Preprocessing], shown: Sequence[Subject]
    ) -> _Measures:
        size, shape = self.probe.size, (len(conventions), len(readings), len(shown))
        merits, agreements, specks = np.zeros(shape), np.zeros(shape), np.zeros(shape, bool)
        for picture, subject in enumerate(shown):
            placement = place(subject.picture.size, size, self.fit, centred=readings[0].centred)
            pixels = fitted_pixels(subject.picture, placement, self.pad)
            for convention, preprocessing in enumerate(conventions):
                outputs = self.probe.run(pixels, preprocessing)
                for reading, head in enumerate(readings):
                    found, at = head.decode(outputs, size, 0.1), (convention, reading, picture)
                    merits[at] = self._merit(head, found, placement, subject)
                    if head.has_custom and (head.uses_anchors or len(readings) > 1):
                        agreement = _agreement(head.decode(outputs, size, found.best_score / 20))
                        agreements[at] = agreement * found.best_score**0.5
                        specks[at] = agreement < 0.3 and np.count_nonzero(found.scores > 0.5) >= _SPECKS
        return _Measures(merits, agreements, specks)

    def _merit(self, head: Head, found: Candidates, placement: Placement, subject: Subject) -> float:
        if head.task == "classify":  # ImageNet has the cat and the coffee; other label sets cannot be judged
            return found.best_score if head.class_count == 1000 and "person" not in subject.boxes else 0
        if np.count_nonzero(found.scores > 0.5) > (FLOOD / 8 if head.suppressed else FLOOD):
            return -np.inf
        xyxy = placement.to_source(found.xyxy.reshape(-1, 2, 2)).reshape(-1, 4)
        clipped, merit = xyxy.clip(0, np.array(subject.picture.size * 2, np.float32)), 0.0
        for label, box in subject.boxes.items():
            overlaps = box_ious(clipped, np.array([box], np.float32))[:, 0]
            names = [index for index, name in enumerate(self.labels) if plain_name(name) == label]
            near = np.flatnonzero((overlaps > 0.3) & (np.isin(found.class_ids, names) if self._named else True))
            if len(near):  # The most confident candidate near the subject speaks for the reading, not the luckiest one.
                best = near[found.scores[near].argmax()]
                merit = max(merit, float(found.scores[best] * overlaps[best]))
        return merit


def _agreement(found: Candidates) -> float:
    """How alike the best candidates are to their nearest neighbours, from 0 to 1.

    Cells and anchors that see one thing give one box, but only when they are decoded rightly. So this tells readings
    apart also for a model that knows none of the subjects.
    """
    best = np.argsort(-found.scores, kind="stable")[:40]
    if len(best) < 4:
        return 0
    xyxy = found.xyxy[best]
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    nearest = np.argsort(np.abs(centres[:, None] - centres).sum(axis=2), axis=1)[:, 1:4]
    alike = np.take_along_axis(box_ious(xyxy, xyxy), nearest, axis=1)
    if found.keypoints is not None:
        points = found.keypoints[best, :, :2]
        gaps = np.abs(points[:, None] - points[nearest]).mean(axis=(2, 3))
        alike = alike / (1 + gaps * 20 / np.maximum((xyxy[:, 2:] - xyxy[:, :2]).mean(axis=1, keepdims=True), 1))
    return float(np.average(alike.mean(axis=1), weights=found.scores[best] + 1e-9))


def _judge(measured: _Measures, *, named: bool) -> Choice:
    totals, peaks, (_, agreements, specks) = measured.totals, measured.peaks, measured
    if peaks.max() < CONVINCING and specks[0].any(axis=1).all():
        raise AnchorsMismatch("these anchors make specks of its boxes, so they are another model's or in another unit")
    sane = np.argwhere(np.isfinite(totals))
    if not len(sane):
        raise Mismatch("it sees objects everywhere under every pixel convention")
    convention = sane[0][0]
    if peaks.max() >= CONVINCING:
        # The custom stands unless it is clearly beaten.
        by_convention = totals.max(axis=1)
        best = np.flatnonzero(by_convention >= by_convention.max() * _AS_GOOD)[0]
        # Without class names any box counts, also a custom model's mistake, so it takes more to beat the custom.
        if named or peaks[convention].max() < CONVINCING < peaks[best].max() - 0.2:
            convention = best
    own, agreed = totals[convention], agreements[convention].mean(axis=1)
    close = np.flatnonzero(own >= (own.max() * 0.9 if peaks[convention].max() >= CONVINCING else 0))
    reading = close[agreed[close] >= agreed[close].max() * 0.95][0]
    return Choice(int(reading), int(convention), float(peaks[convention, reading]))
