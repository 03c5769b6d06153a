"""Objects' labels: how large each is, what it says and where it may go."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from yoloscope.draw.canvas import Canvas, Rect, area_px
from yoloscope.draw.look import Color
from yoloscope.draw.tags import Tag, TagLayout, make_tag

_SCALES = (1, 0.84, 0.7, 0.58, 0.48)
"""Of the canvas's text size. In steps, so that a label does not shimmer as its box jitters."""
_OBJECT_SIDE_IN_TEXT = 7
"""An object's side is at least this many times its text's size, down to the smallest that can be read."""
_SCORED_SIDE_IN_TEXT = 4
_LARGEST_SHARE = 0.7
"""Of its object's area, that a label with a name may have. The largest object of each class is named regardless."""
_CROWDS = (12, 24, 48)
"""Past each of these numbers of objects in view, the largest label is a step smaller."""


class ObjectLabel(NamedTuple):
    box: Rect
    color: Color
    number: str
    """Empty without a track."""
    name: str
    score: str
    """Empty where scores are hidden."""
    speed: str
    """Empty where it is not known."""


def place_labels(canvas: Canvas, layout: TagLayout, labels: Sequence[ObjectLabel], boxes: Sequence[Rect]) -> None:
    """`labels` come best first, and `boxes` are all that are in view. A label that finds no room is left out."""
    crowding = sum(len(boxes) > crowd for crowd in _CROWDS)
    sizes = [max(canvas.least_text_px, round(canvas.text_px * scale)) for scale in _SCALES[crowding:]]
    for box in boxes:
        rect = canvas.clip(box)
        if rect and canvas.is_small(box):
            # In a crowd, seeing the small ones matters more than labelling them all.
            layout.keep_clear(rect, strictly=crowding > 1)
    largest = {label.name: label for label in sorted(labels, key=lambda label: -area_px(label.box))[::-1]}
    for label in labels:
        box, color, number, name, score, speed = label
        side_px = math.sqrt(area_px(box))
        size_px = next((size for size in sizes if size * _OBJECT_SIDE_IN_TEXT <= side_px), sizes[-1])
        has_room = score and side_px >= size_px * _SCORED_SIDE_IN_TEXT
        wordings: list[tuple[str, ...]] = [(number, name, speed, score)] if has_room else []
        wordings += [(number, name, speed), (number, speed), (speed,)] if speed else []
        wordings += [(number, name), (number,)] if number else [(name,)]
        for words in wordings:
            tag = _fitting(canvas, tuple(word for word in words if word), size_px, color)
            dwarfs = (
                name in words and label is not largest[name] and tag.width * tag.height > _LARGEST_SHARE * area_px(box)
            )
            if not dwarfs and layout.place(tag, _corners(canvas, tag, box)):
                break


def _fitting(canvas: Canvas, words: tuple[str, ...], size_px: int, color: Color) -> Tag:
    tag = make_tag(words, size_px, color)
    if tag.width <= canvas.width:
        return tag
    return make_tag(words, max(6, size_px * canvas.width // tag.width - 1), color)


def _corners(canvas: Canvas, tag: Tag, box: Rect) -> list[tuple[float, float]]:
    left, top, right, bottom = canvas.clip(box) or box
    small = canvas.is_small(box)
    overlap = 0 if small else canvas.stroke_px
    above, below = top - tag.height + overlap, bottom - overlap
    over: list[tuple[float, float]] = [(left, above), (right - tag.width, above)]
    under = [(left, below), (right - tag.width, below)]
    inside = [(left, top), (left, top + tag.height)]
    # On a narrow object, a label inside would hide it and its neighbours.
    return [*over, *under, *inside[:1]] if small or right - left < tag.width else [*over, *inside, *under]
