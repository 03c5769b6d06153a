"""Takes the combs out of a frame whose two fields were taken at different times."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def deinterlace(rows: NDArray[Any]) -> None:
    """Limit each odd row, in place, to the range of the rows above and below it.

    What stood still keeps nearly all its detail, and what moved is left where the top field saw it. No other frame
    is needed, so a frame is the same after a seek, and one that is skipped costs nothing.
    """
    above, below, odd = rows[:-2:2], rows[2::2], rows[1:-1:2]
    np.minimum(np.maximum(odd, np.minimum(above, below)), np.maximum(above, below), out=odd)
    if len(rows) % 2 == 0:
        rows[-1] = rows[-2]
