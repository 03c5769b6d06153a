"""A classifier's best guesses, as a small bar chart in the corner."""

import numpy as np

from yoloscope.draw.canvas import Canvas
from yoloscope.draw.look import Look
from yoloscope.draw.palette import INK, WHITE, class_color
from yoloscope.draw.tags import make_tag, paste
from yoloscope.results import Detections

SHOWN_CLASSES = 5


def draw_ranking(canvas: Canvas, detections: Detections, look: Look) -> None:
    """A row for each class: its name, its score and a bar."""
    best = detections[:SHOWN_CLASSES]
    if not len(best) or not look.labels:
        return
    size_px = round(canvas.text_px * 1.15)
    scores = best.scores.tolist()
    names = [make_tag((label,), size_px, None, WHITE) for label in best.labels]
    figures = [make_tag((f"{score:.2f}" if look.scores else "",), size_px, None, WHITE) for score in scores]
    margin, inset, bar_px = round(size_px * 0.7), round(size_px * 0.38), max(3, size_px // 4)
    row_px = names[0].height + bar_px + inset // 2
    widest = max(tag.width for tag in names) + max(tag.width for tag in figures) + 2 * inset
    right = min(margin + max(widest, 11 * size_px), canvas.width - margin)
    bottom = margin + len(best) * row_px + 3 * inset
    canvas.tint(np.array([(margin, margin), (right, margin), (right, bottom), (margin, bottom)], float), INK, 0.78)
    for row, class_id in enumerate(best.class_ids.tolist()):
        top = margin + inset + row * row_px
        paste(canvas, names[row], margin + inset, top)
        paste(canvas, figures[row], right - inset - figures[row].width, top)
        start, end, bar_top = margin + 2 * inset, right - 2 * inset, top + names[row].height
        filled = start + max(1, round((end - start) * min(scores[row], 1)))
        for stop, color in ((end, (88, 80, 76)), (filled, class_color(class_id))):
            if bar := canvas.clip((start, bar_top, stop, bar_top + bar_px)):
                canvas.area(bar)[:] = color
