"""What the user is told: errors that stop a job, and notices that do not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal


class YoloscopeError(Exception):
    """A failure with a cause and a remedy, both fit to show as they are."""

    exit_code = 1

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}" if self.remedy else self.cause


class InputError(YoloscopeError):
    """A model, source, output path or option that cannot be used as given."""

    exit_code = 2


class LoginRefused(InputError):
    """A camera turned a login down. Each further try counts towards its locking the account."""


class WrongLabelCount(InputError):
    """A labels file has more or fewer names than the model has classes."""

    def __init__(self, cause: str, remedy: str = "", class_count: int = 0) -> None:
        super().__init__(cause, remedy)
        self.class_count = class_count


class Cancelled(Exception):
    """A long job stopped because its owner asked it to."""


@dataclass(frozen=True)
class Notice:
    """Something the user should know while a job goes on.

    `lost` and `restored` follow a live source. A `problem` stays in its camera's health for as long as it lasts.
    `bad_input` is one file among several that was passed over; the command line then ends with exit code 2.
    """

    text: str
    kind: Literal["info", "warning", "lost", "restored", "problem", "bad_input"] = "info"


Notify = Callable[[Notice], None]
"""Receives notices, on any thread."""


def ignore(notice: Notice) -> None:
    """The `Notify` of a caller that does not listen."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Word a count for a message: "1 frame", "3 frames". Give `plural` where it is more than an s."""
    return f"1 {noun}" if count == 1 else f"{count} {plural or noun + 's'}"


def first_few(names: Sequence[str], most: int = 5) -> str:
    """List names for a message, with an ellipsis in place of those after the first `most`."""
    return ", ".join(names[:most]) + (", …" if len(names) > most else "")
