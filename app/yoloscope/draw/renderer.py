"""The one renderer, for the window and for files."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yoloscope.draw.canvas import Canvas, Rect, area_px
from yoloscope.draw.labels import ObjectLabel, place_labels
from yoloscope.draw.look import INK, WHITE, Color, Look, View, class_color, track_color
from yoloscope.draw.objects import blur_box, draw_keypoints, draw_mask
from yoloscope.draw.tags import TagLayout, make_tag, paste
from yoloscope.draw.tallies import draw_ground, draw_ignored, draw_tallies
from yoloscope.masks import Mask
from yoloscope.pictures import Floats, Picture, Pixels
from yoloscope.regions import Ground, IgnoredArea, Tally

_RANKED_CLASSES = 5


class DrawnObject(NamedTuple):
    """One object, in pixels of the source picture."""

    xyxy: Floats
    class_id: int
    label: str
    score: float
    track_id: int | None
    mask: Mask | None
    keypoints: Floats | None
    corners: Floats | None
    speed: float | None
    """In m/s."""

    @property
    def color(self) -> Color:
        return class_color(self.class_id) if self.track_id is None else track_color(self.track_id)


class Overlay(NamedTuple):
    """All that can be drawn on one picture."""

    objects: Sequence[DrawnObject]
    """Best first."""
    is_ranking: bool
    """The objects are a classifier's guesses, which have no place in the picture."""
    to_blur: Floats | None
    """Boxes as xyxy. None where no model that knows the blurred classes has seen the picture: then all is blurred."""
    tallies: Sequence[Tally]
    trails: Mapping[int, Floats]
    ignored: Sequence[IgnoredArea]
    ground: Ground | None
    parts: Sequence[Rect]
    """In source pixels."""


def render(picture: Picture, overlay: Overlay, look: Look, view: View | None = None) -> Pixels:
    """The picture with its overlay, as a fresh BGR array: whole and at full size, or as `view` says. Thread-safe."""
    canvas = Canvas(picture, view or View((0, 0, *picture.size), picture.size), look.mirror)
    xyxy = np.array([found.xyxy for found in overlay.objects], np.float32).reshape(-1, 4)
    private = np.zeros(len(xyxy), np.bool_)
    if look.blur:
        hidden = np.array([[0, 0, *picture.size]], np.float32) if overlay.to_blur is None else overlay.to_blur
        for box in canvas.project_boxes(hidden):
            blur_box(canvas, box)
        if not look.annotate_blurred:
            class_ids = [found.class_id for found in overlay.objects]
            private = np.isin(class_ids, list(look.blur)) | _within_any(xyxy, hidden)
    if look.parts:
        _draw_parts(canvas, overlay.parts)
    layout = TagLayout(canvas)
    if look.regions:
        if overlay.ground and look.grid:
            draw_ground(canvas, layout, overlay.ground)
        for area in overlay.ignored:
            draw_ignored(canvas, layout, area)
        draw_tallies(canvas, layout, overlay.tallies)
    if look.trails:
        _draw_trails(canvas, overlay.trails)
    if overlay.is_ranking:
        _draw_ranking(canvas, overlay.objects[:_RANKED_CLASSES], look)
    else:
        _draw_objects(canvas, layout, overlay.objects, canvas.project_boxes(xyxy), private.tolist(), look)
    layout.draw()
    return canvas.pixels


def _within_any(xyxy: Floats, others: Floats) -> NDArray[np.bool_]:
    """Which boxes lie almost wholly in one of the others, and so are blurred under another class's name."""
    shared = np.minimum(xyxy[:, None, 2:], others[:, 2:]) - np.maximum(xyxy[:, None, :2], others[:, :2])
    areas = (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)
    return np.asarray((shared.clip(0).prod(axis=2) >= 0.9 * areas[:, None]).any(axis=1))


def _draw_objects(
    canvas: Canvas,
    layout: TagLayout,
    objects: Sequence[DrawnObject],
    boxes: list[Rect],
    private: list[bool],
    look: Look,
) -> None:
    """Draw the objects that are in view. `boxes` are theirs on the canvas. A `private` one gets only its box."""
    shown = [row for row, box in enumerate(boxes) if canvas.clip(box)]
    # Large objects go underneath, or a bus would tint the people in front of it.
    stacked = sorted(shown, key=lambda row: -area_px(boxes[row]))
    for row in stacked:
        found = objects[row]
        if look.masks and found.mask is not None and not private[row]:
            (mask_box,) = canvas.project_boxes(np.array(found.mask.box))
            draw_mask(canvas, found.mask, mask_box, found.color, min(max(look.mask_opacity, 0), 1))
    for row in stacked:
        found = objects[row]
        if look.boxes:
            _draw_box(canvas, found, boxes[row])
        if look.skeletons and found.keypoints is not None and not private[row]:
            draw_keypoints(canvas, found.keypoints, boxes[row], found.color, sides=found.track_id is None)
    if look.labels:
        labels = [_label(objects[row], boxes[row], look) for row in shown if not private[row]]
        place_labels(canvas, layout, labels, [boxes[row] for row in shown])


def _draw_box(canvas: Canvas, found: DrawnObject, box: Rect) -> None:
    stroke_px = _stroke_px(canvas, box)
    if found.corners is None:
        canvas.frame(box, found.color, stroke_px)
        return
    outline = [canvas.project(found.corners)]
    canvas.stroke(outline, INK, stroke_px + 2, closed=True)
    canvas.stroke(outline, found.color, stroke_px, closed=True)


def _label(found: DrawnObject, box: Rect, look: Look) -> ObjectLabel:
    number = "" if found.track_id is None else f"#{found.track_id}"
    score = f"{found.score:.2f}" if look.scores else ""
    speed = "" if found.speed is None else look.speed_text(found.speed)
    return ObjectLabel(box, found.color, number, found.label, score, speed)


def _stroke_px(canvas: Canvas, box: Rect) -> int:
    is_tiny = max(box[2] - box[0], box[3] - box[1]) < 5 * canvas.text_px
    return max(1, round(canvas.stroke_px * 0.7)) if is_tiny else canvas.stroke_px


def _draw_parts(canvas: Canvas, parts: Sequence[Rect]) -> None:
    """Outline each in white, which is no object's colour."""
    for rect in canvas.project_boxes(np.array(parts).reshape(-1, 4)):
        canvas.frame(rect, WHITE, max(1, canvas.stroke_px // 2))


def _draw_trails(canvas: Canvas, trails: Mapping[int, Floats]) -> None:
    for track_id, trail in trails.items():
        if len(trail) < 2:
            continue
        points, color = canvas.project(trail), track_color(track_id)
        points[1:-1] = (points[:-2] + points[1:-1] + points[2:]) / 3
        middle = len(points) // 2
        canvas.stroke([points[: middle + 1]], color, canvas.stroke_px // 2)
        canvas.stroke([points[middle:]], color, canvas.stroke_px)
        canvas.dots(points[-1:], color, canvas.stroke_px * 1.3)


def _draw_ranking(canvas: Canvas, best: Sequence[DrawnObject], look: Look) -> None:
    """Draw a classifier's best guesses in the corner, each with its name, its score and a bar."""
    if not best or not look.labels:
        return
    size_px = round(canvas.text_px * 1.15)
    names = [make_tag((guess.label,), size_px, None, WHITE) for guess in best]
    figures = [make_tag((f"{guess.score:.2f}" if look.scores else "",), size_px, None, WHITE) for guess in best]
    margin, inset, bar_px = round(size_px * 0.7), round(size_px * 0.38), max(3, size_px // 4)
    row_px = names[0].height + bar_px + inset // 2
    widest = max(tag.width for tag in names) + max(tag.width for tag in figures) + 2 * inset
    right = min(margin + max(widest, 11 * size_px), canvas.width - margin)
    bottom = margin + len(best) * row_px + 3 * inset
    canvas.tint(np.array([(margin, margin), (right, margin), (right, bottom), (margin, bottom)], float), INK, 0.78)
    for row, guess in enumerate(best):
        top = margin + inset + row * row_px
        paste(canvas, names[row], margin + inset, top)
        paste(canvas, figures[row], right - inset - figures[row].width, top)
        start, end, bar_top = margin + 2 * inset, right - 2 * inset, top + names[row].height
        filled = start + max(1, round((end - start) * min(guess.score, 1)))
        for stop, color in ((end, (88, 80, 76)), (filled, class_color(guess.class_id))):
            bar = canvas.clip((start, bar_top, stop, bar_top + bar_px))
            if bar:
                canvas.area(bar)[:] = color
