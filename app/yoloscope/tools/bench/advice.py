"""Picks the cell to use, and spells out its command line."""

import shlex
import subprocess
import sys
from collections.abc import Sequence

from yoloscope.model.options import ModelOptions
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
        reason += ", the most among the rows whose answers are right."
    else:
        reason += "."
    if len({(cells[n].model, cells[n].network_size) for n in usable}) > 1:
        reason += " A smaller model or input is usually less accurate, which is not weighed here."
    return Recommendation(best, command_line(cell, options[best], source), reason)


def command_line(cell: Cell, options: ModelOptions, source: str | None) -> str:
    hints = options.overrides
    values: dict[str, object] = {
        "model": cell.model,
        "device": cell.device,
        "precision": cell.precision,
        "input-size": None if cell.input_size == "auto" else cell.input_size,
        "labels": options.labels,
        "anchors": options.anchors,
        "head": hints.head,
        "task": hints.task,
        "keypoints": hints.keypoint_shape,
        "fit": hints.fit,
        "color": hints.color,
        "mean": hints.mean,
        "scale": hints.scale,
    }
    words = ["yoloscope", *([f"./{source}" if source.startswith("-") else source] if source else [])]
    for name, value in values.items():
        if value is not None:
            text = ",".join(f"{number:g}" for number in value) if isinstance(value, tuple) else str(value)
            words += [f"--{name}={text}"] if text.startswith("-") else [f"--{name}", text]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
