"""Smaller inputs for mosaics that do not fill the model's own. Each is compiled once it would have paid for itself."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from yoloscope.model.model import Model
from yoloscope.model.options import Job
from yoloscope.pictures import ArrayPicture, Size
from yoloscope.pipeline.plans.mosaics import Mosaic, small_sizes
from yoloscope.system.threads import BackgroundCall

PRICE = 20
"""Loading one more network takes about as long as so many whole frames, and as much memory as the first."""
COMPILE_FRAMES = 120
"""A file goes on for so many frames before it uses a new size, so that the compile has ended by then."""
_SLOW_COMPILE_FRAMES = 3000
"""The same for a GPU or NPU."""


@dataclass
class _Account:
    """What one file, or all live sources together, would have saved with each size."""

    missed: Counter[Size] = field(default_factory=Counter)
    """In pixels, since the last size was ordered."""
    ordered_at: dict[Size, int] = field(default_factory=dict)
    """The index of the frame."""


class SmallInputs:
    """The size of input changes the scores a little. So a file's sizes depend on its own frames, and not on timing."""

    def __init__(self, model: Model) -> None:
        self.compiles: dict[tuple[Size, Job], BackgroundCall[bool]] = {}
        """Each tells whether its size can be used, once that has been compiled and checked."""
        self._model = model
        self._live = _Account()
        self._files: WeakKeyDictionary[object, _Account] = WeakKeyDictionary()

    def sizes_for(self, mosaic: Mosaic, job: Job, file: object, frame_index: int) -> list[Size]:
        """Give the sizes that a finished mosaic may move into, best first. One thread calls it at a time."""
        account = self._live if file is None else self._files.setdefault(file, _Account())
        fitting = [size for size in small_sizes(mosaic.size, self._model.spec.stride) if mosaic.fits(size)]
        ordered = [size for size in fitting if size in account.ordered_at and (size, job) in self.compiles]
        least_pixels = math.prod(ordered[0] if ordered else mosaic.size)
        account.missed.update({size: max(0, least_pixels - math.prod(size)) for size in fitting})
        best = max(fitting, key=account.missed.__getitem__, default=None)
        if best and account.missed[best] > PRICE * math.prod(mosaic.size):
            self._compile(best, job, mosaic)
            account.ordered_at[best] = frame_index
            account.missed.clear()

        if file is None:
            return [size for size in ordered if self.compiles[size, job].done()]
        compile_frames = COMPILE_FRAMES if self._model.device == "CPU" else _SLOW_COMPILE_FRAMES
        return [size for size in ordered if frame_index >= account.ordered_at[size] + compile_frames]

    def shrink(self, mosaic: Mosaic, sizes: list[Size], job: Job) -> None:
        """Move a mosaic into the first of these sizes that the model and its device can have."""
        for size in sizes:
            if self.compiles[size, job].result():
                mosaic.shrink_to(size)
                return

    def _compile(self, size: Size, job: Job, mosaic: Mosaic) -> None:
        if (size, job) not in self.compiles:
            sample = ArrayPicture(mosaic.pixels(self._model.spec.pad))
            self.compiles[size, job] = BackgroundCall("compile", partial(self._model.add_input_size, size, job, sample))
