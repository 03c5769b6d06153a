"""What the values of an output say about their meaning."""

import numpy as np

from yoloscope.pictures import Floats, Size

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


def follows(values: Floats, positions: Floats, least: float = 0.6) -> bool:
    """Whether a column rises with its cells' positions, as a decoded coordinate does."""
    return bool(_correlations(values[:, None], positions)[0] > least)


def _correlations(columns: Floats, other: Floats) -> Floats:
    columns, other = columns - columns.mean(axis=0, dtype=np.float64), other - other.mean(dtype=np.float64)
    spreads = np.sqrt(np.einsum("nc,nc->c", columns, columns) * np.einsum("n,n", other, other))
    return np.einsum("nc,n->c", columns, other) / np.maximum(spreads, 1e-12)


def add_up_to_one(scores: Floats) -> bool:
    """Whether [N, classes] came from a softmax."""
    return are_fractions(scores) and bool(np.percentile(np.abs(scores.sum(axis=1) - 1), 90) < 0.1)


def are_background_logits(logits: Floats) -> bool:
    """Whether [N, classes] would be a detector's scores after a sigmoid."""
    return logits.size > 0 and not are_fractions(logits) and float(np.median(logits.max(axis=1))) < -2.2


def lie_near(points: Floats, centres: Floats, sizes: Floats, size: Size) -> bool:
    """Whether most points are in or near their row's box, all in pixels. A decoded box holds its own cell."""
    reach = np.abs(sizes).max(axis=1, keepdims=True) / 2 + 0.1 * max(size)
    return bool(np.mean((np.abs(points - centres) <= reach).all(axis=1)) > 0.8)


def span_the_picture(centres: Floats, size: Size) -> bool:
    """Decoded centres spread evenly over the input, in pixels or in 0..1; distances and offsets in a cell do not."""
    spread = centres.std(axis=0) / (1 if are_normalised(centres) else np.array(size))
    steps = min(np.median(np.abs(np.diff(axis))) / max(float(axis.std()), 1e-9) for axis in centres.T)
    return bool(np.all((spread > 0.2) & (spread < 0.4)) and steps < 0.15)


def are_raw_anchor_boxes(boxes: Floats) -> bool:
    """Whether each of [anchors, cells, values] begins with offsets about a cell's middle, and has an objectness."""
    offsets, objectness = np.median(boxes[..., :2], axis=1), np.median(boxes[..., 4], axis=1)
    centred = np.abs(offsets - 0.5).max() < 0.4 if are_fractions(boxes[..., :2]) else np.abs(offsets).max() < 2.5
    return bool(centred and objectness.max() < (0.2 if are_fractions(boxes[..., 4]) else -1))


def moves_with(columns: Floats, centres: Floats) -> Floats:
    """As [2, columns]: how each column's steps from row to row correlate with those of the boxes' x, and of their y."""
    steps = np.diff(columns, axis=0)
    return np.stack([_correlations(steps, np.diff(axis)) for axis in centres.T])


def keypoint_likeness(moves: Floats, depth: int) -> Floats:
    """For each keypoint of `depth` values, from `moves_with`: how far its x follows the boxes' x, and its y their y."""
    return (moves[0, 0::depth] + moves[1, 1::depth]) / 2
