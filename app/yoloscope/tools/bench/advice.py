"""Picks the cell to use, and spells out its command line."""

import sys
from collections.abc import Sequence

from yoloscope.config import flags, model_values
from yoloscope.model.options import ModelOptions
from yoloscope.system.shell import quoted
from yoloscope.tools.bench.cells import Cell, Recommendation


def recommend(cells: Sequence[Cell], options: Sequence[ModelOptions], source: str | None) -> Recommendation | None:
    """The fastest cell that is right. One whose answers are not proven is chosen only for want of another."""
    usable = [n for n, cell in enumerate(cells) if cell.status == "ok" and cell.fps]
    proven = [n for n in usable if cells[n].agreement is not None or cells[n].is_reference]
    if not usable:
        return None
    best = max(proven or usable, key=lambda n: cells[n].fps or 0)
    cell = cells[best]
    reason = f"It gives {cell.fps:.1f} FPS"
    if not proven:
        reason += ", but its answers are not proven on these frames."
    elif len(cells) > 1:
        reason += ", the most of those whose answers are right."
    else:
        reason += "."
    if len({(cells[n].model, cells[n].network_size) for n in usable}) > 1:
        reason += " A smaller model or input is usually less accurate, which is not weighed here."
    return Recommendation(best, command_line(cell, options[best], source), reason)


def command_line(cell: Cell, options: ModelOptions, source: str | None, platform: str = sys.platform) -> str:
    values = model_values(cell.model, options) | {
        "device": cell.device,
        "precision": cell.precision,
        "input_size": None if cell.input_size == "auto" else cell.input_size,
        "labels": options.labels,
        "anchors": options.anchors,
    }
    words = ["yoloscope", *([f"./{source}" if source.startswith("-") else source] if source else [])]
    return quoted([*words, *flags({key: value for key, value in values.items() if value is not None})], platform)
