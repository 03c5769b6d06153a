"""The model and its options as the settings keep them."""

import os
from pathlib import Path

from yoloscope.gui.state.model_slot import LoadedModel, Request
from yoloscope.gui.state.settings import Settings, SettingsStore
from yoloscope.model.options import ModelOptions
from yoloscope.option_parsers import InputSize, format_input_size, parse_input_size

_MOST_INPUT_SIZES = 100


def last_request(settings: Settings) -> Request:
    """The request for the model that was last used."""
    labels = Path(settings.labels_file) if settings.labels_file else None
    size = _stored_input_size(settings, settings.model)
    return Request(settings.model, ModelOptions(settings.device, settings.precision, size, labels))


def request_for(name: str | None, before: ModelOptions, settings: Settings) -> Request:
    """The request for another model: on the same device, at its own input size, with its own labels."""
    precision = "auto" if before.precision == "int8" else before.precision
    return Request(name, ModelOptions(before.device, precision, _stored_input_size(settings, name)))


def remember_model(store: SettingsStore, loaded: LoadedModel) -> None:
    """Keep the model for the next start, with the options that were chosen in the window."""
    request, options = loaded.request, loaded.request.options
    store.change(model=request.name, labels_file=str(options.labels.absolute()) if options.labels else None)
    store.add_recent("recent_models", loaded.name)
    store.change(lasting="device" in request.chosen, device=options.device)
    store.change(lasting="precision" in request.chosen, precision=options.precision)
    if "input_size" in request.chosen:
        sizes = [(name, size) for name, size in store.current.input_sizes if name != request.name]
        if options.input_size != "auto":
            sizes.append((request.name, format_input_size(options.input_size)))
        store.change(input_sizes=tuple(sizes[-_MOST_INPUT_SIZES:]))


def _stored_input_size(settings: Settings, name: str | None) -> InputSize:
    sizes = dict(settings.input_sizes)
    whole_path = name and os.path.abspath(name)  # noqa: PTH100
    return parse_input_size(sizes.get(name) or sizes.get(whole_path) or "auto")
