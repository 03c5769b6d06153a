"""Makes an object unrecognisable."""

import cv2

from yoloscope.draw.canvas import Canvas, Rect

_CELLS_ACROSS = 4
_CELLS_ALONG = 10


def blur_box(canvas: Canvas, box: Rect) -> None:
    """Reduce a box to a few averages, and smooth those. Unlike a convolution, this cannot be undone.

    The cells follow the whole box and not its visible part, so zooming in shows no more.
    """
    width, height = box[2] - box[0], box[3] - box[1]
    rect = canvas.clip(box)
    if rect is None:
        return
    area = canvas.area(rect)
    size = (area.shape[1], area.shape[0])
    cell_px = max(min(width, height) / _CELLS_ACROSS, max(width, height) / _CELLS_ALONG, 2)
    columns, rows = (max(1, round(side / cell_px)) for side in size)
    # Eight by eight samples average a cell as well as all of its pixels do, at a cost that does not grow.
    cells = cv2.resize(cv2.resize(area, (columns * 8, rows * 8)), (columns, rows), interpolation=cv2.INTER_AREA)
    cv2.resize(cv2.GaussianBlur(cv2.resize(cells, None, fx=4, fy=4), (0, 0), 1.5), size, dst=area)
