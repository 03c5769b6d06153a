"""The one renderer, for the window and for files."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from yoloscope.draw.blur import blur_box
from yoloscope.draw.canvas import Canvas, Rect
from yoloscope.draw.labels import ObjectLabel, place_labels
from yoloscope.draw.look import Look, View
from yoloscope.draw.masks import draw_mask
from yoloscope.draw.palette import INK, Color, class_color, track_color
from yoloscope.draw.ranking import draw_ranking
from yoloscope.draw.skeleton import draw_keypoints
from yoloscope.draw.tags import TagLayout
from yoloscope.draw.tallies import draw_tallies
from yoloscope.results import NO_TRACK, Detections, Floats, Pixels, Result

_DEFAULT_LOOK = Look()


def render(result: Result, look: Look = _DEFAULT_LOOK, view: View | None = None) -> Pixels:
    """The frame with its overlays, as a fresh BGR array: whole and at full size, or as `view` says. Thread-safe."""
    picture, detections = result.frame.picture, result.detections
    canvas = Canvas(picture, view or View((0, 0, *picture.size), picture.size), look.mirror)
    private = np.zeros(len(detections), np.bool_)
    if look.blur:
        # Without `to_blur`, no model that knows the classes has seen this frame.
        hidden = np.array([[0, 0, *picture.size]], np.float32) if result.to_blur is None else result.to_blur.xyxy
        for box in canvas.project_boxes(hidden):
            blur_box(canvas, box)
        if not look.annotate_blurred:
            private = np.isin(detections.class_ids, list(look.blur)) | _within_any(detections.xyxy, hidden)
    layout = TagLayout(canvas)
    if look.regions:
        draw_tallies(canvas, layout, result.tallies)
    if look.trails:
        _draw_trails(canvas, result.trails)
    if detections.task == "classify":
        draw_ranking(canvas, detections, look)
    else:
        _draw_objects(canvas, layout, detections, private.tolist(), look)
    layout.draw()
    return canvas.pixels


def _within_any(xyxy: Floats, others: Floats) -> NDArray[np.bool_]:
    """Finds what is blurred under another class's name."""
    shared = np.minimum(xyxy[:, None, 2:], others[:, 2:]) - np.maximum(xyxy[:, None, :2], others[:, :2])
    areas = (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)
    return np.asarray((shared.clip(0).prod(axis=2) >= 0.9 * areas[:, None]).any(axis=1))


def _draw_objects(canvas: Canvas, layout: TagLayout, detections: Detections, private: list[bool], look: Look) -> None:
    """A `private` object gets no more than its box."""
    boxes = canvas.project_boxes(detections.xyxy)
    ids = [NO_TRACK] * len(boxes) if detections.track_ids is None else detections.track_ids.tolist()
    colors: list[Color] = [
        class_color(class_id) if track_id == NO_TRACK else track_color(track_id)
        for class_id, track_id in zip(detections.class_ids.tolist(), ids, strict=True)
    ]
    shown = [row for row, box in enumerate(boxes) if canvas.clip(box)]
    # Large objects go underneath, or a bus would tint the people in front of it.
    stacked = sorted(shown, key=lambda row: (boxes[row][0] - boxes[row][2]) * (boxes[row][3] - boxes[row][1]))
    corners = None if detections.corners is None else canvas.project(detections.corners)
    if look.masks and detections.masks:
        mask_boxes = canvas.project_boxes(np.array([mask.box for mask in detections.masks]))
        for row in (row for row in stacked if not private[row]):
            draw_mask(canvas, detections.masks[row], mask_boxes[row], colors[row], min(max(look.mask_opacity, 0), 1))
    for row in stacked:
        if look.boxes and corners is not None:
            for color, extra_px in ((INK, 2), (colors[row], 0)):
                canvas.stroke([corners[row]], color, _stroke_px(canvas, boxes[row]) + extra_px, closed=True)
        elif look.boxes:
            canvas.frame(boxes[row], colors[row], _stroke_px(canvas, boxes[row]))
        if look.skeletons and detections.keypoints is not None and not private[row]:
            draw_keypoints(canvas, detections.keypoints[row], boxes[row], colors[row], sides=ids[row] == NO_TRACK)
    if look.labels:
        names, scores = detections.labels, detections.scores.tolist()
        numbers = ["" if track_id == NO_TRACK else f"#{track_id}" for track_id in ids]
        labels = [
            ObjectLabel(boxes[row], colors[row], numbers[row], names[row], f"{scores[row]:.2f}" if look.scores else "")
            for row in shown
            if not private[row]
        ]
        place_labels(canvas, layout, labels, [boxes[row] for row in shown])


def _stroke_px(canvas: Canvas, box: Rect) -> int:
    is_tiny = max(box[2] - box[0], box[3] - box[1]) < 5 * canvas.text_px
    return max(1, round(canvas.stroke_px * 0.7)) if is_tiny else canvas.stroke_px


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
