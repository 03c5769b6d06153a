"""Puts back the lower edge of a box that something in front has cut short."""

from collections import deque

from yoloscope.analytics.boxes import Box, sizes_apart

_SAMPLES, _SAMPLE_SECONDS = 9, 0.095
"""The usual box is the one of median height among so many, taken at least so far apart."""
_SAME_HEIGHT = 0.1
_CUT_HEIGHT = 0.85
"""A box is cut short if it has less than this share of the usual height, and has not narrowed to match."""
_STRIDE = 1.5
"""A walker's width varies by this factor."""
_FARTHEST_SIZES = 5.0
"""So far from where it was last seen whole, an object's size is no longer known."""


class Feet:
    """Follows one object's usual height. Whoever crouches or sits down lowers the top edge, and is left alone."""

    def __init__(self, box: Box, time: float) -> None:
        self.doubt_px = 0.0
        """How far the newest box is from the usual height, if that is more than jitter. An edge may be off by that."""
        self._samples = deque([box], _SAMPLES)
        self._usual, self._sampled_at = box, time
        self._is_cut = False

    def restore(self, box: Box, time: float) -> Box:
        """Take the object's next box, and return it with its lower edge where the feet must be."""
        usual_height = _height(self._usual)
        error_px = abs(_height(box) - usual_height)
        self.doubt_px = error_px if error_px > _SAME_HEIGHT * usual_height else 0.0
        self._is_cut = self.doubt_px > 0 and self._looks_cut(box)
        if self._is_cut:
            return box[0], box[1], box[2], box[1] + usual_height
        if time - self._sampled_at >= _SAMPLE_SECONDS:
            self._samples.append(box)
            self._usual, self._sampled_at = sorted(self._samples, key=_height)[len(self._samples) // 2], time
        return box

    def _looks_cut(self, box: Box) -> bool:
        usual = self._usual
        height_share, width_share = _height(box) / _height(usual), _width(box) / _width(usual)
        if self._is_cut:
            is_short = height_share < _CUT_HEIGHT * min(width_share * _STRIDE, 1)
            return is_short and sizes_apart(box, usual) <= _FARTHEST_SIZES
        # At the top of the picture, the upper edge stands still although the object moves.
        is_top_steadier = abs(box[1] - usual[1]) < abs(box[3] - usual[3]) and box[1] > 1
        return is_top_steadier and height_share < _CUT_HEIGHT * min(width_share, 1)


def _width(box: Box) -> float:
    return max(box[2] - box[0], 1)


def _height(box: Box) -> float:
    return max(box[3] - box[1], 1)
