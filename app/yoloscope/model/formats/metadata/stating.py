"""Builds hints that know their origin."""

from dataclasses import fields, replace
from typing import Any

from yoloscope.model.identify.hints import Hints

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_SCALE = (58.395, 57.12, 57.375)


def stated_by(origin: str, **facts: Any) -> Hints:
    """Hints from those facts that are not None."""
    known = {name: value for name, value in facts.items() if value is not None}
    return Hints(**known, origins=dict.fromkeys(known, origin))


def without(hints: Hints, *names: str) -> Hints:
    blank: dict[str, Any] = {field.name: None for field in fields(hints) if field.name in names}
    return replace(hints, **blank, origins={name: who for name, who in hints.origins.items() if name not in names})
