"""Short names for models in captions, menus and tables. Nearly every trained model is called best.pt."""

import os
import re
from collections.abc import Iterable

_SAYS_NOTHING = re.compile(r"((best|last|epoch\d+|(saved_)?model)([\W_].*)?|weights|(train|exp)-?\d*)", re.IGNORECASE)
_TASK_FOLDERS = ("detect", "segment", "pose", "obb", "classify", "train", "train-seg", "train-cls")


def model_title(name: str) -> str:
    """The end of a path or an address, with the run's folder and its project's where the file's name says nothing."""
    parts = _telling_parts(name)
    return "/".join(parts[-_own_length(parts) :]) or name


def model_titles(names: Iterable[str]) -> dict[str, str]:
    """Titles for models that are shown together, made longer wherever two would be the same."""
    parts = {name: _telling_parts(name) for name in names}
    lengths = {name: _own_length(own) for name, own in parts.items()}
    for _ in range(max(map(len, parts.values()), default=0) + 1):
        titles = {name: "/".join(own[-lengths[name] :]) or name for name, own in parts.items()}
        shared = [name for name in titles if list(titles.values()).count(titles[name]) > 1]
        if not shared:
            return titles
        lengths |= {name: lengths[name] + 1 for name in shared}
    return titles | {name: name for name in shared} if parts else {}


def _telling_parts(name: str) -> list[str]:
    """Without the folders that every training run has. The path may come from another system's report."""
    whole = os.path.abspath(name) if os.path.exists(name) else name  # noqa: PTH100, PTH110 - these never raise
    parts = [part for part in re.split(r"[\\/]+", whole) if part]
    if parts[-2:-1] == ["weights"]:
        del parts[-2]
    if "runs" in parts[:-1]:
        start = len(parts) - 2 - parts[-2::-1].index("runs")
        holds_run = len(parts) - start > 2 + bool(re.search(r"\.\w+$", parts[-1]))
        del parts[start : start + 1 + (holds_run and parts[start + 1] in _TASK_FOLDERS)]
    return parts


def _own_length(parts: list[str]) -> int:
    return next((count for count, part in enumerate(parts[:-4:-1], 1) if not _SAYS_NOTHING.fullmatch(part)), 3)
