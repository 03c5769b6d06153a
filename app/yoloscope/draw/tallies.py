"""Lines and zones with their names and counts, ignored areas, and the ground with its grid."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from yoloscope.draw.canvas import Canvas, Points
from yoloscope.draw.look import INK, WHITE, Color
from yoloscope.draw.tags import Arrow, Tag, TagLayout, joined, make_tag
from yoloscope.regions import Ground, IgnoredArea, Line, Tally

_GREY: Color = (190, 184, 180)
_GRID_COLOR: Color = (190, 245, 255)
_GRID_STEPS_METRES = 1, 2, 5, 10, 20, 50, 100, 200
_MOST_GRID_LINES = 30


def draw_tallies(canvas: Canvas, layout: TagLayout, tallies: Sequence[Tally]) -> None:
    """Regions are white with dark plates, which no object is."""
    outlines = [canvas.project(tally.region.points) for tally in tallies]
    for points in outlines:
        layout.avoid(points)
    for tally, points in zip(tallies, outlines, strict=True):
        if isinstance(tally.region, Line):
            _draw_line(canvas, layout, tally, tally.region.sides or ("", ""), points)
        else:
            _draw_zone(canvas, layout, tally, points)


def _draw_line(canvas: Canvas, layout: TagLayout, tally: Tally, sides: tuple[str, str], points: Points) -> None:
    """Each count lies on the side that was reached, with an arrow that points the way its objects went."""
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
    for side, counts, outward in zip(sides, (tally.left, tally.right), (leftward, -leftward), strict=True):
        arrow = Arrow(round(math.degrees(math.atan2(outward[1], outward[0]))))
        words = [word for word in (side, str(sum(counts.values()))) if word]
        tag = _count_tag(canvas, *words, arrow) if outward[0] > 0.3 else _count_tag(canvas, arrow, *words)
        spots = [middle + outward * size * 0.5 + along * size * shift for shift in (0, 1.7, -1.7, 3.4, -3.4)]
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
    layout.place(joined(name, counts, canvas.stroke_px), [(x, top) for top in tops], always=True)


def draw_ignored(canvas: Canvas, layout: TagLayout, area: IgnoredArea) -> None:
    """Draw an ignored area like a zone, but darkened."""
    points = canvas.project(area.points)
    canvas.tint(points, INK, 0.45)
    _outline(canvas, points, _GREY)
    _place_at(canvas, layout, make_tag(("ignored",), canvas.text_px, _GREY), points.mean(axis=0))


def draw_ground(canvas: Canvas, layout: TagLayout, ground: Ground) -> None:
    """Draw the rectangle with its two lengths, and a grid whose cells look like squares if those are right."""
    longer = max(ground.metres)
    step = next(step for step in _GRID_STEPS_METRES if longer / step <= _MOST_GRID_LINES)
    (length, width), to_picture = ground.metres, np.linalg.inv(ground.to_metres())
    lines = [((x, 0), (x, width)) for x in np.arange(0, length, step)]
    lines += [((0, y), (length, y)) for y in np.arange(0, width, step)]
    canvas.stroke(canvas.project(cv2.perspectiveTransform(np.array(lines, float), to_picture)), _GRID_COLOR, 1)
    points = canvas.project(ground.points)
    _outline(canvas, points, _GRID_COLOR)
    for side, metres in enumerate(ground.metres):
        text = f"{metres:g} m" if step == 1 else f"{metres:g} m, in steps of {step}"
        middle = points[side : side + 2].mean(axis=0)
        _place_at(canvas, layout, make_tag((text,), canvas.text_px, _GRID_COLOR), middle)


def _place_at(canvas: Canvas, layout: TagLayout, tag: Tag, centre: Points) -> None:
    x, y = centre
    if 0 <= x <= canvas.width and 0 <= y <= canvas.height:
        layout.place(tag, [(x - tag.width / 2, y - tag.height / 2)], always=True)


def _outline(canvas: Canvas, points: Points, light: Color = WHITE) -> None:
    """A light colour on a dark edge shows against any scene."""
    for color, extra_px in ((INK, 2), (light, 0)):
        canvas.stroke([points], color, canvas.stroke_px + extra_px, closed=len(points) > 2)
        canvas.dots(points, color, canvas.stroke_px * 1.4 + 0.5 + extra_px / 2)


def _count_tag(canvas: Canvas, *words: str | Arrow) -> Tag:
    return make_tag(words, canvas.text_px, INK, WHITE)


def _beside(tag: Tag, point: Points, direction: Points) -> tuple[float, float]:
    """The top left corner of a tag that lies wholly beyond `point`, in `direction`."""
    half = np.array([tag.width, tag.height]) / 2
    x, y = point + direction * float(np.abs(direction) @ half) - half
    return x, y
