"""How far a quantised model's integer path strays from float arithmetic, measured by the model's own noise.

Without VNNI, a CPU's sums of products can saturate. That may cost a few points of mAP and still leave the confident
objects of a few pictures alone, and it must show for a model that knows none of them. So all raw outputs are compared.
The yardstick is how far they move in float when one pixel value in fifty changes by one.
"""

import numpy as np

from yoloscope.model.runtime.network import Network
from yoloscope.results import Floats, Pixels

_CHANGED_SHARE = 0.02
_LEAST_VALUES = 300


def drift(reference: Network, tried: Network, pixels: Pixels) -> float | None:
    """None where the outputs are too few to tell, as a classifier's are, or a list of final objects."""
    noisy = pixels ^ (np.random.default_rng(0).random(pixels.shape) < _CHANGED_SHARE)
    ratios = []
    for expected, shaken, found in zip(
        _run(reference, pixels), _run(reference, noisy), _run(tried, pixels), strict=True
    ):
        if not expected.shape == shaken.shape == found.shape:
            continue
        noise = np.abs(shaken - expected).astype(np.float64)
        if noise.sum() ** 2 > _LEAST_VALUES * np.square(noise).sum():  # so many values share in it
            ratios.append(np.abs(found - expected).sum(dtype=np.float64) / noise.sum())
    return float(np.median(ratios)) if ratios else None


def _run(network: Network, pixels: Pixels) -> list[Floats]:
    return [np.nan_to_num(output, nan=1e9, posinf=1e9, neginf=-1e9) for output in network.dense_outputs(pixels)]
