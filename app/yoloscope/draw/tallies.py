"""Lines and zones with their names and counts."""

from collections.abc import Sequence

import cv2
import numpy as np

from yoloscope.draw.canvas import Canvas, Points
from yoloscope.draw.palette import INK, WHITE
from yoloscope.draw.tags import Tag, TagLayout, make_tag
from yoloscope.regions import Line, Tally

_PLATE_OPACITY = 0.8


def draw_tallies(canvas: Canvas, layout: TagLayout, tallies: Sequence[Tally]) -> None:
    """Regions are white with dark plates, which no object is."""
    for tally in tallies:
        points = canvas.project(tally.region.points)
        if isinstance(tally.region, Line):
            _draw_line(canvas, layout, tally, points)
        else:
            _draw_zone(canvas, layout, tally, points)


def _draw_line(canvas: Canvas, layout: TagLayout, tally: Tally, points: Points) -> None:
    first, second = (tuple(point) for point in np.rint(points).astype(int).tolist())
    visible, *ends = cv2.clipLine((0, 0, canvas.width, canvas.height), first, second)
    length = float(np.linalg.norm(points[1] - points[0]))
    if not visible or length == 0:
        return
    _outline(canvas, points)
    start, end = np.array(ends, float)
    along = (points[1] - points[0]) / length
    # The sides belong to the scene, so a mirror swaps them on the screen.
    leftward = np.array([along[1], -along[0]]) * np.sign(canvas.step[0])
    size = canvas.text_px
    name = make_tag((tally.region.name,), size, WHITE)
    spots = [start + (end - start) * share for share in (0, 1, 0.1, 0.9)]
    layout.place(name, [_beside(name, spot - along * size * 0.4, -along) for spot in spots], always=True)
    middle = (start + end) / 2
    for word, counts, outward in (("left", tally.left, leftward), ("right", tally.right, -leftward)):
        base, tip = middle + outward * size * 0.4, middle + outward * size
        arrow = np.array([base - along * size * 0.38, tip, base + along * size * 0.38])
        canvas.stroke([arrow], INK, 2, closed=True)
        canvas.fill(arrow, WHITE)
        tag = _count_tag(canvas, word, str(sum(counts.values())))
        spots = [tip + outward * size * 0.25 + along * size * shift for shift in (0, 1.7, -1.7, 3.4, -3.4)]
        layout.place(tag, [_beside(tag, spot, outward) for spot in spots], always=True)


def _draw_zone(canvas: Canvas, layout: TagLayout, tally: Tally, points: Points) -> None:
    low, high = np.maximum(points.min(axis=0), 0), np.minimum(points.max(axis=0), (canvas.width, canvas.height))
    if (low >= high).any():
        return
    inside, entries = sum(tally.inside.values()), sum(tally.entries.values())
    canvas.tint(points, WHITE, 0.18 if inside else 0.1)
    _outline(canvas, points)
    name = make_tag((tally.region.name,), canvas.text_px, WHITE)
    counts = _count_tag(canvas, f"{inside} inside", "·", f"{entries} entered")
    x, y = points[np.argmin(points[:, 1] + 0.3 * points[:, 0])]
    x = max(0, min(x, canvas.width - name.width - counts.width - 2 * canvas.stroke_px))
    tops = [y - name.height - canvas.text_px * 0.4 + row * name.height * 1.1 for row in (0, -1, 1, 2)]
    layout.place(name, [(x, top) for top in tops], always=True)
    layout.place(counts, [(x + name.width + canvas.stroke_px, top) for top in tops], always=True)


def _outline(canvas: Canvas, points: Points) -> None:
    """White on a dark edge shows against any scene."""
    for color, extra_px in ((INK, 2), (WHITE, 0)):
        canvas.stroke([points], color, canvas.stroke_px + extra_px, closed=len(points) > 2)
        canvas.dots(points, color, canvas.stroke_px * 1.4 + 0.5 + extra_px / 2)


def _count_tag(canvas: Canvas, *words: str) -> Tag:
    return make_tag(words, canvas.text_px, INK, WHITE, _PLATE_OPACITY)


def _beside(tag: Tag, point: Points, direction: Points) -> tuple[float, float]:
    """The top left corner of a tag that lies wholly beyond `point`, in `direction`."""
    half = np.array([tag.width, tag.height]) / 2
    x, y = point + direction * float(np.abs(direction) @ half) - half
    return x, y
