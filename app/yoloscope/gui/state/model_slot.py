"""The model that is running, the change to another, and what the settings keep of it."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from yoloscope.catalog import store
from yoloscope.catalog.download import Progress
from yoloscope.catalog.titles import model_title
from yoloscope.config import model_values
from yoloscope.errors import Cancelled, WrongLabelCount, YoloscopeError, counted
from yoloscope.gui.state.notifications import Notifications, Offer
from yoloscope.gui.state.settings import Settings, SettingsStore
from yoloscope.gui.state.workers import NewestRequest, Workers
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions
from yoloscope.option_parsers import InputSize, format_input_size, parse_input_size
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.loading import load_model
from yoloscope.system.threads import BackgroundCall

_MOST_INPUT_SIZES = 100


@dataclass(frozen=True)
class ModelRequest:
    name: str | None
    """None is the default model."""
    options: ModelOptions
    chosen: frozenset[str] = frozenset()
    """The options that were set in the window. The others may come from the command line, and are not saved."""

    def is_same_model(self, other: "ModelRequest") -> bool:
        return (self.name, self.options) == (other.name, other.options)


@dataclass(frozen=True, eq=False)
class LoadedModel:
    model: Model
    request: ModelRequest
    name: str
    """What opens it again, from any folder."""
    facts: Mapping[str, Any]
    """What `inspect` knows."""
    detector: Detector

    @property
    def title(self) -> str:
        return title_of(self.name)

    @property
    def place(self) -> str:
        """The device and precision really in use, and the input size unless it is fitted to the source."""
        place, size = f"{self.model.device} {self.model.precision}", self.request.options.input_size
        if size == "auto":
            return place
        width, height = self.model.input_size if size == "export" else size
        return f"{place} at {width} × {height}"


@dataclass(frozen=True)
class Loading:
    request: ModelRequest
    download: Progress | None = None


@dataclass(frozen=True)
class SlotHooks:
    """What a slot needs from its session."""

    changed: Callable[[], None]
    mirror: Callable[[], str | None]
    warm_up: Callable[["ModelSlot", Model, threading.Event], None]
    """Compiles a new model for the sources that use it. The event says that nobody wants it any more."""
    swapped: Callable[["ModelSlot"], None]
    has_counts: Callable[["ModelSlot"], bool]
    """Whether a source that uses the slot has counted anything."""


class ModelSlot:
    """Holds a model, and loads the next. The old model runs on until the new one is ready, and stays if that fails."""

    def __init__(self, topic: str, workers: Workers, notifications: Notifications, hooks: SlotHooks) -> None:
        self.topic = topic
        self.loaded: LoadedModel | None = None
        self.loading: Loading | None = None
        self.tried: ModelRequest | None = None
        """The last request, whatever came of it."""
        self._workers, self._notifications, self._hooks = workers, notifications, hooks
        self._ending: list[BackgroundCall[Any]] = []
        self._requests = NewestRequest()
        self._turn = threading.Lock()
        self.preloaded: tuple[tuple[ModelRequest, Model], ...] = ()
        """Compiled models, for which a request need not wait."""
        self._preloads = NewestRequest()
        self._preload_turn = threading.Lock()

    def options(self) -> dict[str, Any]:
        """The options of `run` that give the model in use, or else the one that was tried."""
        loaded = self.loaded
        if loaded:
            return model_values(loaded.name, loaded.request.options)
        tried = self.tried
        return model_values(tried.name, tried.options) if tried else {}

    def load(self, request: ModelRequest, fallbacks: Sequence[ModelRequest] = ()) -> None:
        ticket = self._requests.begin()
        self.loading, self.tried = Loading(request), request
        self._notifications.dismiss(self.topic)
        if self._preloaded_model(request) is None:  # Else the swap comes at once, and a redraw would only delay it.
            self._hooks.changed()
        self._workers.start(self.topic, lambda: self._load(ticket, [request, *fallbacks]))

    def preload(self, requests: Sequence[ModelRequest]) -> None:
        """Compile these models in the background, and let go of all others that were preloaded."""
        ticket, loaded = self._preloads.begin(), self.loaded
        if loaded:
            self.preloaded += ((replace(loaded.request, name=loaded.name), loaded.model),)
        found = [(request, self._preloaded_model(request)) for request in requests]
        self.preloaded = tuple((request, model) for request, model in found if model)
        if len(self.preloaded) < len(requests):
            self._workers.start(self.topic, lambda: self._preload(ticket, requests))

    def cancel(self) -> None:
        self._requests.begin()
        self.loading = None
        self._hooks.changed()

    def unload(self) -> None:
        self.cancel()
        self._notifications.dismiss(self.topic)
        self._swap_in(None)
        self._hooks.swapped(self)

    def give_up(self, loaded: LoadedModel, error: Exception) -> None:
        """Take out a model that fails on every frame, so that the pictures go on."""
        if self.loaded is loaded:
            self._swap_in(None)
            self._notifications.report(self.topic, error, Offer("Try again", lambda: self.load(loaded.request)))
            self._hooks.swapped(self)

    def close(self) -> None:
        self._requests.close()
        self._preloads.close()
        if self.loaded:
            self._retire(self.loaded.detector)

    def join(self, timeout_seconds: float) -> bool:
        """After `close`, wait for its models' threads. One that is inside OpenVINO at exit aborts the process."""
        return all(thread.join(timeout_seconds) for thread in self._ending)

    def _retire(self, detector: Detector) -> None:
        detector.close(wait=False)
        self._ending = [thread for thread in (*self._ending, *detector.threads) if not thread.join(0)]

    def _swap_in(self, loaded: LoadedModel | None) -> None:
        old, self.loaded = self.loaded, loaded
        if old:
            self._retire(old.detector)

    def _preloaded_model(self, request: ModelRequest) -> Model | None:
        return next((model for other, model in self.preloaded if request.is_same_model(other)), None)

    def _preload(self, ticket: threading.Event, requests: Sequence[ModelRequest]) -> None:
        with self._preload_turn:
            for request in requests:
                if ticket.is_set() or self._preloaded_model(request):
                    continue
                with suppress(YoloscopeError):  # It is reported if somebody chooses that model.
                    model = load_model(request.name, request.options, notify=self._notifications.notify, cancel=ticket)
                    self._hooks.warm_up(self, model, ticket)
                    with self._preloads.committing(ticket):
                        self.preloaded += ((request, model),)

    def _load(self, ticket: threading.Event, requests: list[ModelRequest]) -> None:
        request = requests[0]
        try:
            with self._turn:  # Superseded requests drop out here, instead of all compiling at once.
                loaded = self._made(ticket, request)
        except Cancelled:
            raise
        except Exception as error:
            with self._requests.committing(ticket):
                if not (requests[1:] and isinstance(error, YoloscopeError)):
                    self.loading = None
                    self._hooks.changed()
                    self._report(request, error)
                    return
                self._notifications.post("last model", "warning", f"What was last used cannot be had. {error.cause}")
            self._load(ticket, requests[1:])
            return
        if loaded.model.task == "classify" and self._hooks.has_counts(self):
            self._ask_before_swap(ticket, loaded)
        else:
            self._swap(ticket, loaded)

    def _report(self, request: ModelRequest, error: Exception) -> None:
        """Say why a model did not load. Any dropped text file is tried as labels, so that gets no arithmetic."""
        labels = request.options.labels
        if labels and isinstance(error, WrongLabelCount):
            text = f"{labels.name} is not a list of the classes of {title_of(request.name)}."
            remedy = f"A labels file for this model has {counted(error.class_count, 'name')}, one on each line."
            self._notifications.post(self.topic, "error", text, remedy)
        else:
            self._notifications.report(self.topic, error, Offer("Try again", lambda: self.load(request)))

    def _ask_before_swap(self, ticket: threading.Event, classifier: LoadedModel) -> None:
        question = f"Use {classifier.title}, and lose the counts so far?"
        details = "It is a classifier, so it finds no objects to count."
        use = Offer("Use it", lambda: self._workers.start(self.topic, lambda: self._swap(ticket, classifier)))
        with self._requests.committing(ticket):
            self.loading = None
            self._hooks.changed()
            self._notifications.ask(self.topic, question, details, use)

    def _swap(self, ticket: threading.Event, loaded: LoadedModel) -> None:
        with self._requests.committing(ticket):
            self._swap_in(loaded)
            self.loading = None
            self._hooks.swapped(self)

    def _made(self, ticket: threading.Event, request: ModelRequest) -> LoadedModel:
        def show(download: Progress | None) -> None:
            with self._requests.committing(ticket):
                self.loading, self.tried = Loading(request, download), request
            self._hooks.changed()

        def progress(download: Progress) -> None:
            with suppress(Cancelled):
                show(download)

        model = self._preloaded_model(request)
        if model is None:
            show(None)
            notify, mirror = self._notifications.notify, self._hooks.mirror()
            model = load_model(
                request.name, request.options, notify=notify, progress=progress, cancel=ticket, mirror=mirror
            )
            show(None)
            self._hooks.warm_up(self, model, ticket)
        is_path = os.path.exists(model.name) and not model.spec.export.path.is_relative_to(store.root())  # noqa: PTH110
        name = os.path.abspath(model.name) if is_path else model.name  # noqa: PTH100
        return LoadedModel(
            model, replace(request, name=request.name and name), name, model.spec.describe(), Detector(model)
        )


def title_of(name: str | None) -> str:
    return "the default model" if name is None else model_title(name)


def last_request(settings: Settings) -> ModelRequest:
    """The request for the model that was last used."""
    labels = Path(settings.labels_file) if settings.labels_file else None
    size = _stored_input_size(settings, settings.model)
    return ModelRequest(settings.model, ModelOptions(settings.device, settings.precision, size, labels))


def request_for(name: str | None, before: ModelOptions, settings: Settings) -> ModelRequest:
    """The request for another model: on the same device, at its own input size, with its own labels."""
    precision = "auto" if before.precision == "int8" else before.precision
    return ModelRequest(name, ModelOptions(before.device, precision, _stored_input_size(settings, name)))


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
