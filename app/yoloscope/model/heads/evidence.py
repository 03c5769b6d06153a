"""What the values of an output say about their meaning."""

import numpy as np

from yoloscope.results import Floats

_SLACK = 0.02  # quantised outputs overshoot their range by a step
_NORMALISED_LIMIT = 4.0  # boxes in 0..1 reach somewhat past the picture; boxes in pixels reach far past this


def are_fractions(values: Floats) -> bool:
    return bool(values.size == 0 or (values.min() >= -_SLACK and values.max() <= 1 + _SLACK))


def are_sparse_scores(scores: Floats) -> bool:
    """Whether [N, classes] could be a detector's scores, of which most rows are background."""
    return scores.size > 0 and are_fractions(scores) and float(np.median(scores.max(axis=1))) < 0.1


def are_whole(values: Floats) -> bool:
    return bool(np.all(np.abs(values - np.round(values)) < 0.01) and values.min(initial=0) >= -1)


def are_ids(values: Floats) -> bool:
    """Whole numbers exactly, which scores near zero are not."""
    return bool(np.allclose(values, np.round(values), rtol=0, atol=1e-12))


def are_normalised(coordinates: Floats) -> bool:
    used = np.abs(coordinates[np.abs(coordinates) > 1e-6])  # lists of final objects are padded with zeros
    return bool(used.size and np.percentile(used, 95) < _NORMALISED_LIMIT)


def are_corners(boxes: Floats) -> bool:
    """Whether nearly every one of [N, 4] ends after it starts, which centres and sizes do not."""
    return bool(np.mean((boxes[:, 2:] >= boxes[:, :2]).all(axis=1)) > 0.97)


def follows(values: Floats, positions: Floats) -> bool:
    """Whether a column rises with its cells' positions, as a decoded coordinate does."""
    return bool(values.std() > 0 and np.corrcoef(values, positions)[0, 1] > 0.6)
