"""The model and its options as the settings keep them."""

from collections.abc import Iterable
from pathlib import Path

from yoloscope.gui.state.model_slot import LoadedModel, Request
from yoloscope.gui.state.settings import SettingsStore
from yoloscope.model.options import ModelOptions, format_input_size, parse_input_size

GENERAL_OPTIONS = ("device", "precision", "input_size")


def general(options: ModelOptions) -> ModelOptions:
    """The options that suit any model."""
    precision = "auto" if options.precision == "int8" else options.precision
    return ModelOptions(options.device, precision, options.input_size)


class LastModel:
    def __init__(self, store: SettingsStore) -> None:
        self._store = store
        self._chosen: frozenset[str] = frozenset()

    @property
    def request(self) -> Request:
        settings = self._store.current
        labels = Path(settings.labels_file) if settings.labels_file else None
        size = parse_input_size(settings.input_size)
        return Request(settings.model, ModelOptions(settings.device, settings.precision, size, labels))

    def mark_chosen(self, options: Iterable[str]) -> None:
        """These were set in the window. The others may have come from the command line, and are not saved."""
        self._chosen |= frozenset(options)

    def remember(self, loaded: LoadedModel) -> None:
        name, options = loaded.request.name, loaded.request.options
        labels_file = str(options.labels.absolute()) if options.labels else None
        self._store.change(model=name, labels_file=labels_file)
        self._store.add_recent("recent_models", loaded.name)
        values = options.device, options.precision, format_input_size(options.input_size)
        for option, value in zip(GENERAL_OPTIONS, values, strict=True):
            self._store.change(lasting=option in self._chosen, **{option: value})
