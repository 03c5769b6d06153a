"""From arrays to Qt's images."""

import numpy as np
from PySide6.QtGui import QImage

from yoloscope.results import Pixels


def image_of(bgr: Pixels) -> QImage:
    """A copy. Any thread may make it."""
    bgr = np.ascontiguousarray(bgr)
    image = QImage(bgr.data, bgr.shape[1], bgr.shape[0], bgr.strides[0], QImage.Format.Format_BGR888)
    return image.convertToFormat(QImage.Format.Format_RGB32)
