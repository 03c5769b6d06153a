"""Results as the label files that YOLO trainers read: a line per object, in fractions of the picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.draw.objects import VISIBLE_SCORE
from yoloscope.masks import Mask, clipped_patch
from yoloscope.pictures import Size
from yoloscope.results import Result

_MOST_PIECES = 16
_HIDDEN_POINT = ["-0.005", "-0.005"]
"""Where keypoints have no visibility, Ultralytics hides only negative points, and refuses those below -0.01."""


def label_text(result: Result, keypoint_values: int | None = None) -> str:
    """`keypoint_values` is 3 for x, y and visibility, or 2 without it. By default it is as the model was trained."""
    found, size = result.detections, result.frame.picture.size
    if found.task == "classify":
        return "".join(f"{class_id}\n" for class_id in found.class_ids[:1].tolist())

    def fractions(points: NDArray[np.floating]) -> list[str]:
        return [f"{value:.6f}" for value in np.clip(np.nan_to_num(points) / size, 0, 1).ravel().tolist()]

    keypoint_values = keypoint_values or (3 if found.keypoints_scored else 2)
    lines = []
    for row, class_id in enumerate(found.class_ids.tolist()):
        top_left, bottom_right = found.xyxy[row].reshape(2, 2)
        if found.masks is not None:
            fields = fractions(outline(found.masks[row], size))
        elif found.corners is not None:
            fields = fractions(found.corners[row])
        else:
            fields = fractions(np.array([(top_left + bottom_right) / 2, bottom_right - top_left]))
        if found.keypoints is not None:
            for point in found.keypoints[row]:
                is_seen = point[2] >= VISIBLE_SCORE and 0 <= point[0] <= size[0] and 0 <= point[1] <= size[1]
                if is_seen:
                    fields += [*fractions(point[:2]), "2"][:keypoint_values]
                else:
                    fields += _HIDDEN_POINT if keypoint_values == 2 else ["0", "0", "0"]
        lines.append(f"{class_id} {' '.join(fields)}\n")
    return "".join(lines)


def outline(mask: Mask, size: Size) -> NDArray[np.float64]:
    """One polygon round a mask. The format has only one per object, so pieces are joined where they are nearest.

    An empty mask gives its box, since trainers refuse a file that mixes boxes and polygons.
    """
    left, top, inside = clipped_patch(mask, size)
    contours = (
        cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0] if inside.size else ()
    )
    largest = sorted(contours, key=cv2.contourArea, reverse=True)[:_MOST_PIECES]
    simplified = (cv2.approxPolyDP(contour, 0.5, closed=True).reshape(-1, 2) for contour in largest)
    pieces = [piece.astype(np.float64) for piece in simplified if len(piece) >= 3]
    if not pieces:
        x1, y1, x2, y2 = mask.box
        return np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], np.float64)
    polygon = pieces[0]
    for piece in pieces[1:]:
        gaps = (polygon[:, None, 0] - piece[:, 0]) ** 2 + (polygon[:, None, 1] - piece[:, 1]) ** 2
        out, back = divmod(int(gaps.argmin()), len(piece))
        polygon = np.concatenate([polygon[: out + 1], piece[back:], piece[: back + 1], polygon[out:]])
    return polygon + np.array([left + 0.5, top + 0.5])
