"""Gives commands their flags, from the declaration of the options.

Other imports wait until they are needed, so that `--help` and a mistyped option answer at once.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args, get_origin

from cyclopts import Parameter

from yoloscope.options import OPTIONS, Group

if TYPE_CHECKING:
    from yoloscope.model.model import Model
    from yoloscope.model.options import ModelOptions

Repeated = Annotated[list[str] | None, Parameter(negative=())]
Command = TypeVar("Command", bound=Callable[..., Any])


def with_options(*groups: type[Group]) -> Callable[[Command], Command]:
    """Give a command a flag for each option of these groups. Those that are typed reach it in `**options`."""

    def add_flags(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        flags = [
            _flag(field.name, field.type, group.heading)
            for group in groups
            for field in fields(group)
            if OPTIONS[field.name].help is not None
        ]
        command.__signature__ = signature.replace(parameters=[*own, *flags])  # type: ignore[attr-defined]
        return command

    return add_flags


def _flag(key: str, value_type: Any, heading: str) -> inspect.Parameter:
    declared = OPTIONS[key]
    flag_type = list[str] if declared.default == () else declared.flag_type or _flag_type(value_type)
    settings = Parameter(help=declared.help, group=heading, allow_leading_hyphen=declared.may_be_stdout)
    annotation = Annotated[flag_type | None, settings]  # type: ignore[valid-type]
    return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _flag_type(value_type: Any) -> Any:
    """Leave switches, numbers, paths and choices to cyclopts, which also completes them. The rest come as text."""
    kind, *others = [each for each in get_args(value_type) or [value_type] if each is not type(None)]
    is_simple = kind in (bool, int, float, Path) or get_origin(kind) is Literal
    return kind if is_simple and not others else str


def load_with_progress(name: str | None, options: ModelOptions) -> Model:
    from yoloscope.cli.console import download_progress, show_notice
    from yoloscope.pipeline.loading import load_model

    with download_progress() as progress:
        return load_model(name, options, notify=show_notice, progress=progress)
