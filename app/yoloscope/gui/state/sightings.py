"""Where in a file each class was seen, for the timeline."""

from yoloscope.model.options import Thresholds
from yoloscope.model.prediction import Prediction

SLOTS = 600


class Sightings:
    """The best score of each class in each stretch, so that other thresholds need no new inference."""

    def __init__(self, frame_count: int) -> None:
        self.slot_count = max(1, min(frame_count, SLOTS))
        self._frame_count = max(1, frame_count)
        self._best: dict[int, dict[int, float]] = {}

    def note(self, first: int, last: int, prediction: Prediction) -> None:
        """The prediction stands for the frames from `first` to `last`."""
        found = prediction.candidates
        rows = found.scores.argsort()
        scores = dict(zip(found.class_ids[rows].tolist(), found.scores[rows].tolist(), strict=True))
        for slot in range(self._slot_of(first), self._slot_of(last) + 1):
            known = self._best.get(slot, {})
            self._best[slot] = known | {key: score for key, score in scores.items() if score > known.get(key, -1)}

    def _slot_of(self, position: int) -> int:
        return min(position * self.slot_count // self._frame_count, self.slot_count - 1)

    def marks(self, thresholds: Thresholds) -> dict[int, int | None]:
        """For each slot that was processed, the best of the chosen classes in it, if any."""
        marks: dict[int, int | None] = {}
        for slot, scores in self._best.copy().items():
            chosen = [key for key in scores if thresholds.classes is None or key in thresholds.classes]
            best = max(chosen, key=scores.__getitem__, default=None)
            marks[slot] = best if best is not None and scores[best] >= thresholds.conf else None
        return marks
