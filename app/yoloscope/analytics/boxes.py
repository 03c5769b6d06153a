"""How one box relates to another. For a single pair, plain Python is ten times as fast as NumPy."""

import math

from yoloscope.pictures import Floats

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels of the source."""

STEADY_IOU = 0.7
"""Two boxes of an object that does not move overlap at least so much."""
_NEAR_IOU = 0.5
EDGE_SHARE = 0.12
"""Two edges are the same if they differ by less than this share of the box."""
_PIECE_SHARE = 0.3


def boxes_of(xyxy: Floats) -> list[Box]:
    return [(left, top, right, bottom) for left, top, right, bottom in xyxy.tolist()]


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def iou(first: Box, second: Box) -> float:
    shared = _shared_area(first, second)
    return shared and shared / (area(first) + area(second) - shared)


def sizes_apart(first: Box, second: Box) -> float:
    """The distance between two centres, in square roots of the larger area."""
    distance_px = (
        math.hypot(first[0] + first[2] - second[0] - second[2], first[1] + first[3] - second[1] - second[3]) / 2
    )
    return distance_px / math.sqrt(max(area(first), area(second), 1))


def is_part(box: Box, whole: Box) -> bool:
    """Whether a box is what remains of another when something hides a side or a corner of it."""
    insets = _insets(box, whole)
    return min(insets) > -EDGE_SHARE and sum(inset < EDGE_SHARE for inset in insets) >= 2


def is_at(box: Box, place: Box) -> bool:
    """Whether a box can be that of an object which has not left this place. Either of them may be cut short."""
    return iou(box, place) >= _NEAR_IOU or is_part(box, place) or is_part(place, box)


def are_pieces(first: Box, second: Box) -> bool:
    """Whether two boxes line up as pieces of one thing do, such as a van's cab and its load."""
    if _shared_area(first, second) < _PIECE_SHARE * min(area(first), area(second)):
        return False
    left, top, right, bottom = (abs(inset) < EDGE_SHARE for inset in _insets(first, second))
    return (left and right) or (top and bottom) or is_part(first, second) or is_part(second, first)


def _shared_area(first: Box, second: Box) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return width * height if width > 0 and height > 0 else 0.0


def _insets(box: Box, whole: Box) -> tuple[float, float, float, float]:
    """How far each edge lies inside that of `whole`, as a share of its width or height."""
    width, height = max(whole[2] - whole[0], 1), max(whole[3] - whole[1], 1)
    return (
        (box[0] - whole[0]) / width,
        (box[1] - whole[1]) / height,
        (whole[2] - box[2]) / width,
        (whole[3] - box[3]) / height,
    )
