"""From a model's name to a model that can be called."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from yoloscope.catalog.download import Progress
from yoloscope.catalog.hub_files import is_hub_address
from yoloscope.catalog.resolving import resolve
from yoloscope.errors import Notice, Notify, ignore
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime import devices
from yoloscope.model.runtime.guard.checking import Guard
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.option_parsers import path_text


def log_notice(notice: Notice) -> None:
    """Where a program that uses the library gets its notices."""
    level = logging.INFO if notice.kind in ("info", "restored") else logging.WARNING
    logging.getLogger("yoloscope").log(level, "%s", notice.text)


def load_model(
    name: str | os.PathLike[str] | None,
    options: ModelOptions,
    *,
    notify: Notify = ignore,
    progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
    mirror: str | None = None,
) -> Model:
    """Fetch, read and recognise a file, folder, catalog id or hf:// address; None is the default model."""
    name = None if name is None else path_text(name, "model")
    devices.targets(options.device, options.precision, quantised=True)  # before a download that would be in vain
    resolved = resolve(name, notify=notify, progress=progress, cancel=cancel, mirror=mirror)
    recipe = Recipe(resolved.name, resolved.path, resolved.metadata, options)
    spec = recipe.read()
    targets = devices.targets(options.device, options.precision, quantised=spec.quantised)
    for note in spec.notes:
        notify(Notice(note))
    # Another process may have another working folder, and on another machine it fetches a download for itself.
    again = resolved.name if resolved.metadata or is_hub_address(resolved.name) else resolved.path.absolute()
    labels, anchors = (file and file.absolute() for file in (options.labels, options.anchors))
    reopen = partial(load_model, again, replace(options, labels=labels, anchors=anchors), notify=log_notice)
    return Model(resolved.name, spec, targets, recipe.input_size, notify, Guard(recipe, spec, notify, cancel), reopen)
