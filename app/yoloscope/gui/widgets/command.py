"""Something that can be asked of the window, with its keys."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtGui import QKeySequence


@dataclass(frozen=True)
class Command:
    name: str
    title: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    enabled: Callable[[], object] = lambda: True
    checked: Callable[[], object] | None = None
    asks: bool = False
    """It opens a dialog or menu, which the booth never does."""


Menus = dict[str, list[Command | None]]
"""None is a separator."""


def key_text(key: str) -> str:
    return QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)
