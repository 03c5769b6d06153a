"""Keeps a source at its first size, so that lines, zones and the recording stay right when its pictures change."""

from dataclasses import dataclass

import numpy as np

from yoloscope.results import ArrayPicture, Picture, Pixels, Size


def fitted(picture: Picture, size: Size) -> Picture:
    """The picture scaled to `size`, between black bars where its shape differs."""
    return picture if picture.size == size else _FittedPicture(picture, size)


def has_bars(picture: Picture) -> bool:
    """Whether the source has changed its shape."""
    return isinstance(picture, _FittedPicture) and not 0.99 < picture.widening < 1.01


@dataclass(frozen=True, eq=False)
class _FittedPicture:
    inner: Picture
    size: Size

    @property
    def widening(self) -> float:
        return (self.inner.size[0] / self.inner.size[1]) / (self.size[0] / self.size[1])

    def pixels(self, size: Size | None = None) -> Pixels:
        width, height = size or self.size
        widening = self.widening
        if not has_bars(self):
            return self.inner.pixels((width, height))
        inner_width = max(1, round(width * min(1, widening)))
        inner_height = max(1, round(height / max(1, widening)))
        left, top = (width - inner_width) // 2, (height - inner_height) // 2
        pixels = np.zeros((height, width, 3), np.uint8)
        pixels[top : top + inner_height, left : left + inner_width] = self.inner.pixels((inner_width, inner_height))
        return pixels

    def grey(self, size: Size) -> Pixels:
        return ArrayPicture(self.pixels()).grey(size) if has_bars(self) else self.inner.grey(size)
