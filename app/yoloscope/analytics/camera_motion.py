"""How the picture as a whole moves between frames, from the optical flow of a grid of background points."""

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.pictures import Floats, Pixels

Transform = NDArray[np.float64]
"""[2, 3]: a shift, a turn and a zoom."""

_GRID = np.mgrid[0.06:0.94:8j, 0.08:0.92:6j].reshape(2, -1).T.astype(np.float32)
_WINDOW, _LEVELS = (9, 9), 4
_STEPS = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03
_AGREEING_PX = 1.0
_FEWEST_AGREEING = 8
_RESTING_PX, _RESTING_SHARE = 0.1, 1 / 3
"""If this much of the background rests, so does the camera, and what moves is a passing bus or the like."""
_NOISE_LEVELS, _CALM_SHARE = 4, 0.1
"""So it does if less than this much of the picture has changed, which costs far less to find than the flow."""


class CameraMotion:
    def __init__(self) -> None:
        self._grey: NDArray[np.uint8] | None = None
        self._background = _GRID

    def update(self, pixels: Pixels, xyxy: Floats) -> Transform | None:
        """The move since the picture before, if the background outside these boxes shows one."""
        # The flow is found at half the size.
        grey = np.asarray(cv2.pyrDown(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)), np.uint8)
        before, starts = self._grey, self._background
        points = _GRID * np.array(grey.shape[::-1], np.float32)
        x, y, boxes = points[:, :1], points[:, 1:], xyxy / 2
        covered = (x > boxes[:, 0]) & (y > boxes[:, 1]) & (x < boxes[:, 2]) & (y < boxes[:, 3])
        self._grey, self._background = grey, points[~covered.any(axis=1)]
        if before is None or before.shape != grey.shape or len(starts) < _FEWEST_AGREEING:
            return None
        if np.count_nonzero(cv2.absdiff(grey, before) > _NOISE_LEVELS) < _CALM_SHARE * grey.size:
            return None
        ends, found, _ = cv2.calcOpticalFlowPyrLK(
            before, grey, starts, starts.copy(), winSize=_WINDOW, maxLevel=_LEVELS, criteria=_STEPS
        )
        followed = found.ravel() > 0
        starts, ends = starts[followed], ends[followed]
        resting = np.count_nonzero(np.abs(ends - starts).max(axis=1) < _RESTING_PX)
        if len(starts) < _FEWEST_AGREEING or resting >= _RESTING_SHARE * len(starts):
            return None
        transform, agreeing = cv2.estimateAffinePartial2D(
            starts, ends, ransacReprojThreshold=_AGREEING_PX, maxIters=100, refineIters=2
        )
        if transform is None or np.count_nonzero(agreeing) < _FEWEST_AGREEING:
            return None
        return np.asarray(transform * (1, 1, 2), np.float64)
