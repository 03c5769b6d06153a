"""Says when a cell's figures should not be trusted."""

import itertools
import statistics
from collections.abc import Sequence

_BUSY_PERCENT = 15
_SPREAD_PERCENT = 15


def spread_percent(rates: Sequence[float]) -> float:
    return 100 * (max(rates) - min(rates)) / statistics.median(rates)


def unsteadiness(rates: Sequence[float], others_percent: float) -> list[str]:
    """Warnings, from the rates of the repeats in their order and the load that other programs made meanwhile."""
    warnings = []
    if others_percent > _BUSY_PERCENT:
        warnings.append(f"The machine was busy: other programs used {others_percent:.0f}% of the processor.")
    if (spread := spread_percent(rates)) > _SPREAD_PERCENT:
        if all(later < earlier for earlier, later in itertools.pairwise(rates)):
            loss = 100 * (1 - rates[-1] / rates[0])
            warnings.append(
                f"The machine slowed down by {loss:.0f}% during the run: heat or a power limit can do that."
            )
        else:
            warnings.append(f"The repeats differ by {spread:.0f}%. A longer run steadies them.")
    return warnings
