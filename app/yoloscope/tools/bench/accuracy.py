"""How much a row sees, from 0 to 100: eval's figure on a data set, or else its agreement with a stronger model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from yoloscope.config import Config
from yoloscope.model.model import Model
from yoloscope.model.runtime.agreement import THRESHOLDS, Agreement, compare
from yoloscope.results import Detections, Frame
from yoloscope.tools.eval.categories import usual_name
from yoloscope.tools.eval.dataset import Dataset
from yoloscope.tools.eval.scoring import score


def accuracy_on(dataset: Dataset, model: Model, picture_done: Callable[[], None]) -> tuple[float, str]:
    """Score a model as `eval` does, and name the measure. A mean over fewer classes is another measure."""
    evaluation = score(model, Config(), dataset, picture_done=picture_done).evaluation
    measure = evaluation.headline_name
    scored, labelled = len(evaluation.labelled_classes), len(dataset.summary.used)
    if scored < labelled:
        measure += f" on {scored} of {labelled} classes"
    return 100 * evaluation.headline(), measure


def agreement_with(strongest: Model, model: Model, frames: Iterable[Frame]) -> float | None:
    """Compare two models' confident objects. None where the strongest finds none."""
    agreement = Agreement()
    for frame in frames:
        expected = strongest.predict(frame, THRESHOLDS.conf).select(THRESHOLDS)
        found = model.predict(frame, THRESHOLDS.conf).select(THRESHOLDS)
        agreement += compare(expected, renumbered(found, strongest.labels))
    return None if agreement.f1 is None else 100 * agreement.f1


def renumbered(found: Detections, labels: Sequence[str]) -> Detections:
    """Give objects the ids that their classes have among `labels`, and leave out those of other classes.

    Where no name is shared, as when a model has none, classes pair by number.
    """
    ids = {usual_name(label): class_id for class_id, label in enumerate(labels)}
    new_ids = np.array([ids.get(usual_name(label), -1) for label in found.class_names], np.int64)
    if found.class_names == tuple(labels) or not (new_ids >= 0).any():
        return found
    known = found[new_ids[found.class_ids] >= 0]
    return replace(known, class_ids=new_ids[known.class_ids], class_names=tuple(labels))
