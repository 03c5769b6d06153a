"""Shares a file's anchors out among a model's strides, and turns them into the network's pixels."""

from collections.abc import Mapping

from yoloscope.model.heads.base import AnchorsMismatch
from yoloscope.model.identify.hints import Anchors, Pair
from yoloscope.results import Size

Shares = dict[int, tuple[Pair, ...]]
"""By stride."""

_LARGEST = 1.5  # times the input's side: no training gives a larger anchor
_SMALLEST_PIXELS = 2


def anchors_in_pixels(anchors: Anchors, counts: Mapping[int, int], size: Size, usual_unit: str) -> list[Shares]:
    """The anchors in each unit that they may be in, likeliest first. `counts` is each stride's boxes a cell."""
    sides = [side for pair in anchors.sizes for side in pair]

    def scaled(unit: str, *, backwards: bool = False) -> Shares:
        shares = _share_out(anchors, counts, by_size=unit != "cell", backwards=backwards)
        factors = {s: size if unit == "picture" else (s, s) if unit == "cell" else (1, 1) for s in shares}
        return {s: tuple((w * factors[s][0], h * factors[s][1]) for w, h in share) for s, share in shares.items()}

    def fits(shares: Shares) -> bool:
        return all(max(pair) <= _LARGEST * max(size) for share in shares.values() for pair in share)

    in_cells = next(filter(fits, (scaled("cell"), scaled("cell", backwards=True))), None)
    if max(sides) <= 1:
        return [scaled("cell"), scaled("picture")][:: 1 if anchors.unit == "cell" else -1]
    if anchors.unit:
        return [in_cells if in_cells and anchors.unit == "cell" else scaled(anchors.unit)]
    if not in_cells:
        return [scaled("pixel")]
    return [in_cells, scaled("pixel")][:: 1 if usual_unit == "cell" or min(sides) < _SMALLEST_PIXELS else -1]


def _share_out(anchors: Anchors, counts: Mapping[int, int], *, by_size: bool, backwards: bool) -> Shares:
    """Where the file doesn't say, runs of anchors go to the strides in turn, or smaller runs to finer strides."""
    sizes, each = anchors.sizes, next(iter(counts.values()))
    if anchors.by_stride and all(stride in anchors.by_stride for stride in counts):
        runs = [anchors.by_stride[stride] for stride in counts]
    elif len(sizes) == each and max(map(max, sizes)) <= 1:
        runs = [sizes] * len(counts)  # fractions of the picture suit every stride
    else:
        runs = [sizes[start : start + each] for start in range(0, len(sizes), each)][:: -1 if backwards else 1]
        if by_size:
            runs.sort(key=lambda run: sum(width * height for width, height in run))
    if list(map(len, runs)) != list(counts.values()):
        needed = " + ".join(map(str, counts.values()))
        raise AnchorsMismatch(f"its grids have {needed} boxes a cell, but {len(sizes)} anchors were given")
    return dict(zip(counts, runs, strict=True))
