"""Answers "why is nothing detected?"."""

from yoloscope.errors import first_few
from yoloscope.model.graph.preprocess import Preprocessing
from yoloscope.model.identify.probe import Probe, known_conventions
from yoloscope.model.identify.trial import FLOOD, Trial
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.options import Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.model.spec import ModelSpec
from yoloscope.results import Detections

_BLACK = 24  # the brightest grey level of a covered lens
_CONFIDENT = 0.5


class NoDetections:
    """Watches a run for as long as it has found nothing, and keeps only its most promising frame."""

    def __init__(self) -> None:
        self.broken = False
        """Something was found."""
        self._best: Prediction | None = None

    def watch(self, prediction: Prediction, detections: Detections) -> None:
        if len(detections):
            self.broken, self._best = True, None
        elif not self.broken and (
            not self._best or prediction.candidates.best_score > self._best.candidates.best_score
        ):
            self._best = prediction

    def explain(self, spec: ModelSpec, thresholds: Thresholds) -> str | None:
        """The best score and the likely cause, or None if there is nothing to explain. It may run the model."""
        best = self._best
        if best is None:
            return None
        score = best.candidates.best_score
        return f"Nothing was detected. The best score was {score:.2f}. {_cause(best, spec, thresholds)}"


def _cause(best: Prediction, spec: ModelSpec, thresholds: Thresholds) -> str:
    if len(best.select(thresholds, extras=False)):
        return "What was found lies in an ignored area (--ignore)."
    if thresholds.classes is not None:
        others = list(dict.fromkeys(best.select(Thresholds(thresholds.conf, thresholds.iou)).labels))
        if others:
            return f"The class filter (--classes) hides what was found: {', '.join(others[:5])}."
    if best.frame.picture.pixels((64, 64)).max() <= _BLACK:
        return "The frames are black: check the lens cover, the light or the file."
    score = best.candidates.best_score
    if score < _CONFIDENT:
        advice = _better_options(best, spec, max(_CONFIDENT, thresholds.conf, score + 0.3))
        if advice:
            return advice
    if 0.05 <= score < thresholds.conf:
        return f"That is below the threshold of {thresholds.conf:g}: try --conf {int(score * 90) / 100:g}."
    return f"The source seems to hold none of the model's classes ({first_few(spec.labels)})."


def _better_options(best: Prediction, spec: ModelSpec, enough: float) -> str | None:
    """Options under which this very frame scores `enough`. Following them finds something, so no advice follows."""
    probe, picture = Probe(spec.export, spec.port, spec.size), best.frame.picture
    placement = place(picture.size, spec.size, spec.fit, centred=spec.head.centred)
    pixels = fitted_pixels(picture, placement, spec.pad)

    def score_under(convention: Preprocessing) -> float:
        found = spec.head.decode(probe.run(pixels, convention), spec.size, _CONFIDENT)
        return found.best_score if len(found.scores) < FLOOD else 0

    # The probe runs at the model's own size, so that is part of any advice to a run at another scale.
    resized = any(abs(ran / own - 1) > 0.05 for ran, own in zip(best.placement.scaled, placement.scaled, strict=True))
    size_option, own_score = "--input-size export " * resized, score_under(spec.preprocessing)
    if own_score >= enough and resized:
        return f"With {size_option}it scores {own_score:.2f}, so the input size is likely the cause."
    # Pixels 255 times too large make a model see things; where the file gives the scale, only that is tried.
    others = [known for known in known_conventions(spec.port) if spec.export.hints.scale in (None, known.scale)]
    scores = {other: score_under(other) for other in others if other != spec.preprocessing}
    needed = max(enough, own_score + 0.3, max(scores.values(), default=0) - 0.15)
    better = next((other for other, score in scores.items() if score >= needed), None)
    if not better or Trial(probe, spec.labels, spec.fit, spec.pad).upholds(spec.head, spec.preprocessing, better):
        return None
    options = size_option + better.words()
    return f"With {options} it scores {scores[better]:.2f}, so the colour order or scale is likely wrong."
