"""Answers "why is nothing detected?"."""

from yoloscope.model.graph.preprocess import Preprocessing
from yoloscope.model.identify.probe import Probe, known_conventions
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
    if thresholds.classes is not None and len(others := best.select(Thresholds(thresholds.conf, thresholds.iou))):
        return (
            f"The class filter (--classes) hides what was found: {', '.join(list(dict.fromkeys(others.labels))[:5])}."
        )
    if best.frame.picture.pixels((64, 64)).max() <= _BLACK:
        return "The frames are black: check the lens cover, the light or the file."
    score = best.candidates.best_score
    if score < _CONFIDENT and (better := _better_convention(best, spec)) and better[0] > max(_CONFIDENT, score + 0.3):
        return f"With {better[1].words()} it scores {better[0]:.2f}, so the colour order or scale is likely wrong."
    if 0.05 <= score < thresholds.conf:
        return f"That is below the threshold of {thresholds.conf:g}: try --conf {int(score * 90) / 100:g}."
    some = ", ".join(spec.labels[:5]) + ", …" * (len(spec.labels) > 5)
    return f"The source seems to hold none of the model's classes ({some})."


def _better_convention(best: Prediction, spec: ModelSpec) -> tuple[float, Preprocessing] | None:
    probe, picture = Probe(spec.export, spec.port, spec.size), best.frame.picture
    pixels = fitted_pixels(picture, place(picture.size, spec.size, spec.fit, centred=spec.head.centred), spec.pad)
    stated = spec.export.hints
    outcomes = []
    for convention in known_conventions(spec.port):
        # Pixels 255 times too large make a model see things; where the file gives the scale, only that is tried.
        if convention != spec.preprocessing and stated.scale in (None, convention.scale):
            found = spec.head.decode(probe.run(pixels, convention), spec.size, _CONFIDENT)
            if len(found.scores) < 400:
                outcomes.append((found.best_score, convention))
    top = max((score for score, _ in outcomes), default=0)
    return next((outcome for outcome in outcomes if outcome[0] >= top - 0.15), None)
