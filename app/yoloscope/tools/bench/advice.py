"""Chooses the row to ship: the most accurate that keeps up with the needed rate."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from yoloscope.config import model_values
from yoloscope.model.options import ModelOptions
from yoloscope.options import flags
from yoloscope.system.shell import quoted
from yoloscope.tools.bench.cells import CAMERA_FPS, Cell, Recommendation, leading_measure
from yoloscope.tools.bench.columns import accuracy_text, number

_SAFE_SHARE = 0.9
"""Of a camera's best rate. At that rate itself, any delay costs a frame."""


@dataclass(frozen=True)
class Deployment:
    """What the recommended command is for."""

    source: str | None = None
    aspect: Fraction | None = None
    fps: float | None = None
    """None is a camera's usual rate."""


def recommend(cells: Sequence[Cell], options: Sequence[ModelOptions], deployment: Deployment) -> Recommendation | None:
    """Recommend the most accurate row that keeps up, or else the fastest, at a rate that it reaches.

    A row with wrong answers is never chosen, and one whose answers are not proven only for want of another.
    """
    usable = [n for n, cell in enumerate(cells) if cell.status == "ok" and cell.camera_rate]
    if not usable:
        return None
    measure = leading_measure([cells[n] for n in usable])
    comparable = [n for n in usable if cells[n].accuracy_measure == measure]
    proven = [n for n in comparable if _is_proven(cells[n])]
    rivals = proven or comparable
    needed = deployment.fps or CAMERA_FPS
    fast_enough = [n for n in rivals if cells[n].camera_rate >= needed]
    if fast_enough:
        best = max(fast_enough, key=lambda n: _merit(cells[n]))
        fps = deployment.fps
        sentences = [_why_it_wins(cells[best], needed, len(fast_enough))]
    else:
        best = max(rivals, key=lambda n: cells[n].camera_rate)
        fps = _safe_rate(cells[best])
        sentences = [f"No row reaches {needed:g} FPS. This one is the fastest, and would keep up with {fps:g} FPS."]
    most_accurate = max((cells[n] for n in rivals), key=_merit)
    if _merit(most_accurate)[0] > _merit(cells[best])[0]:
        gain = f"{number(most_accurate.accuracy, 1)} in place of {number(cells[best].accuracy, 1)}"
        sentences.append(f"At {_safe_rate(most_accurate):g} FPS, another row would score {gain}.")
    if len(comparable) < len(usable):
        sentences.append(f"Rows without a figure for {measure} are not ranked.")
    if not proven:
        sentences.append("Its answers are not proven on these frames.")
    command = command_line(cells[best], options[best], Deployment(deployment.source, deployment.aspect, fps))
    return Recommendation(best, command, " ".join(sentences), keeps_up=bool(fast_enough))


def _is_proven(cell: Cell) -> bool:
    return cell.agreement is not None or cell.is_reference or cell.accuracy is not None


def _merit(cell: Cell) -> tuple[float, float, float]:
    """Rank by accuracy as it is shown, and equals by speed. With no accuracy, a larger input should see more."""
    if cell.accuracy is not None:
        return round(cell.accuracy, 1), 0, cell.camera_rate
    pixels = math.prod(int(side) for side in (cell.network_size or "0").split("x"))
    return 0, pixels, cell.camera_rate


def _safe_rate(cell: Cell) -> float:
    rate = _SAFE_SHARE * cell.camera_rate
    return math.floor(rate) or float(f"{rate:.1g}")


def _why_it_wins(cell: Cell, needed: float, count: int) -> str:
    if cell.accuracy is None:
        return f"It has the largest input that keeps up with {needed:g} FPS. Its accuracy is unknown on these frames."
    if count == 1:
        return f"It is the only row that keeps up with {needed:g} FPS, and has {accuracy_text(cell)}."
    return f"It is the most accurate of the {count} rows that keep up with {needed:g} FPS, with {accuracy_text(cell)}."


def command_line(cell: Cell, options: ModelOptions, deployment: Deployment, platform: str = sys.platform) -> str:
    values = model_values(cell.model, options) | {
        "device": cell.device,
        "precision": cell.precision,
        "input_size": None if cell.input_size == "auto" else cell.input_size,
        "labels": options.labels,
        "anchors": options.anchors,
        "aspect": deployment.aspect,
        "fps": deployment.fps,
    }
    words = ["yoloscope"]
    if deployment.source:
        words.append(f"./{deployment.source}" if deployment.source.startswith("-") else deployment.source)
    return quoted([*words, *flags({key: value for key, value in values.items() if value is not None})], platform)
