"""From a model's name to a model that can be called."""

import threading
from collections.abc import Callable

from yoloscope.catalog.download import Progress
from yoloscope.catalog.resolving import resolve
from yoloscope.errors import Notice, Notify, ignore
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime import devices
from yoloscope.model.runtime.recipe import Recipe


def load_model(
    name: str | None,
    options: ModelOptions,
    *,
    notify: Notify = ignore,
    progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
    mirror: str | None = None,
) -> Model:
    """Fetch, read and recognise a file, folder, catalog id or hf:// address; None is the default model."""
    targets = devices.targets(options.device, options.precision)  # before a download that would be in vain
    resolved = resolve(name, notify=notify, progress=progress, cancel=cancel, mirror=mirror)
    recipe = Recipe(resolved.name, resolved.path, resolved.metadata, options)
    spec = recipe.read()
    for note in spec.notes:
        notify(Notice(note))
    guard = None
    if any(target.device != "CPU" for target in targets):
        from yoloscope.model.runtime.guard.checking import Guard

        guard = Guard(recipe, spec, notify, cancel)
    return Model(resolved.name, spec, targets, options.input_size, notify, guard)
