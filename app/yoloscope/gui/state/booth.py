"""What can be switched in the booth: the task, the model's size and the device. It also has the lock and the tour."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from yoloscope.catalog.download import is_offline
from yoloscope.catalog.entries import defaults, entries
from yoloscope.errors import YoloscopeError
from yoloscope.gui.state.model_list import list_models
from yoloscope.gui.state.model_slot import LoadedModel, ModelRequest, ModelSlot, request_for, title_of
from yoloscope.gui.state.session import Session
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions
from yoloscope.pipeline.loading import load_model

TASKS = ("detect", "segment", "pose")
TOUR_SECONDS = 20.0
MOST_PRELOADED = 6
"""With the model that runs."""
MOST_PRELOADED_BYTES = 200_000_000
"""Of their files."""


@dataclass(frozen=True)
class BoothModel:
    name: str
    task: str
    family: str
    size: str
    """The family and the size are empty where the model's name does not say them."""
    bytes: int
    is_here: bool
    """False if choosing it downloads it."""


class Booth:
    """Offers the models that are here and, unless downloads are forbidden, the catalog's.

    Only those that are here are loaded ahead or toured, so nothing is downloaded until somebody chooses it.
    """

    def __init__(self, session: Session, devices: Callable[[], Iterable[str]]) -> None:
        self.is_open = False
        self.models: list[BoothModel] = []
        self._session, self._devices = session, devices
        self._local: dict[str, BoothModel] = {}
        """The models that had to be read to learn their task."""
        self._used_options: dict[str, ModelOptions] = {}
        self._home: BoothModel | None = None
        """The model that the booth began with, or whose size was chosen. The other tasks get the nearest to it."""
        self._slot: ModelSlot | None = None
        self._preloaded: list[tuple[BoothModel, ModelRequest]] = []
        self._preloaded_for: object = None
        self._tour_from = 0.0

    @property
    def is_locked(self) -> bool:
        return self.is_open and self._session.settings.booth_lock

    @property
    def is_touring(self) -> bool:
        return self._session.settings.booth_tour

    @property
    def devices(self) -> list[str]:
        return list(self._devices())

    @property
    def current(self) -> BoothModel | None:
        """The model that is on its way, or else the one that runs."""
        loading, loaded = self._session.model.loading, self._session.model.loaded
        name = loading.request.name if loading else loaded.name if loaded else None
        return next((model for model in self.models if model.name == name), None)

    def open(self) -> None:
        def find() -> None:
            self.models = self._find_models()

        self.is_open, self.models, self._home = True, [], None
        self.hold_tour()
        self._session.workers.start("booth", find)

    def close(self) -> None:
        self.is_open = False
        self._drop_preloaded()

    def toggle_lock(self) -> None:
        self._session.change(booth_lock=not self.is_locked)

    def toggle_tour(self) -> None:
        self.hold_tour()
        self._session.change(booth_tour=not self.is_touring)

    def hold_tour(self) -> None:
        """Start the tour's wait again, as when somebody is at the controls."""
        self._tour_from = time.monotonic()

    def for_task(self, task: str) -> BoothModel | None:
        current = self.current
        if current and current.task == task:
            return current
        return self._nearest_home(model for model in self.models if model.task == task)

    def sizes(self) -> list[BoothModel]:
        """List one model for each size of the current one's family and task, smallest first."""
        current = self.current
        if current is None or not current.family:
            return []
        relatives = [model for model in self.models if (model.family, model.task) == (current.family, current.task)]
        relatives.sort(key=lambda model: (model != current, not model.is_here))
        sizes = dict.fromkeys(entry.size for entry in entries() if entry.family == current.family and entry.size)
        firsts = (next((model for model in relatives if model.size == size), None) for size in sizes)
        return [model for model in firsts if model]

    def toured(self) -> list[BoothModel]:
        return [model for model in map(self.for_task, TASKS) if model and model.is_here]

    def may_choose(self, model: BoothModel | None) -> bool:
        """Whether it can be chosen now. The visitors of a locked booth download nothing."""
        return model is not None and (model.is_here or not self.is_locked)

    def choose_task(self, task: str) -> None:
        self._choose(self.for_task(task))

    def choose_size(self, size: str) -> None:
        model = next((model for model in self.sizes() if model.size == size), None)
        if self.may_choose(model):
            self._home = model
            self._choose(model)

    def next_size(self) -> None:
        """Go to the next size that is here. Stepping through them must not download each on the way."""
        current, sizes = self.current, [model.size for model in self.sizes() if model.is_here]
        if current and sizes:
            self.choose_size(_after(current.size, sizes))

    def choose_device(self, device: str) -> None:
        loaded = self._session.model.loaded
        if loaded is None or loaded.model.device != device or self._session.model.loading:
            request, current = self._session.request, self.current
            name = current.name if current else request.name  # The default model is preloaded under its own name.
            options = _on_device(request.options, device)
            self._session.model.load(ModelRequest(name, options, request.chosen | {"device", "precision"}))

    def next_device(self) -> None:
        loaded = self._session.model.loaded
        if loaded and self.devices:
            self.choose_device(_after(loaded.model.device, self.devices))

    def follow(self) -> None:
        """Keep the right models loaded ahead, and move the tour on. Call it a few times a second."""
        slot = self._session.model
        loaded = slot.loaded
        if not self.is_open or loaded is None or slot.loading:
            return
        self._note_running(loaded)
        situation = loaded.name, loaded.request, slot, self.models, self.devices
        if situation != self._preloaded_for:
            self._preload(slot, loaded)
            self._preloaded_for = situation
        if self.is_touring and time.monotonic() - self._tour_from > TOUR_SECONDS:
            tasks = [model.task for model in self.toured()]
            self.hold_tour()
            if tasks:
                self.choose_task(_after(loaded.model.task, tasks))

    def _choose(self, model: BoothModel | None) -> None:
        if model and model != self.current and self.may_choose(model):
            self.hold_tour()
            self._session.model.load(self._request_for(model))

    def _request_for(self, model: BoothModel) -> ModelRequest:
        """Ask for a model on the present device. One that has run gets its labels and its input size back."""
        before = self._session.request
        options = request_for(model.name, before.options, self._session.shared_settings).options
        used = self._used_options.get(model.name)
        if used:
            options = used if used.device == options.device else _on_device(used, options.device)
        return ModelRequest(model.name, options, before.chosen - {"input_size"})

    def _nearest_home(self, models: Iterable[BoothModel]) -> BoothModel | None:
        home, usual = self._home, defaults()[0]

        def likeness(model: BoothModel) -> tuple[bool, ...]:
            like = home if home and home.family else usual
            is_usual_family = model.family == usual.family
            return model.is_here, model == home, model.size == like.size, model.family == like.family, is_usual_family

        return max(models, key=likeness, default=None)

    def _note_running(self, loaded: LoadedModel) -> None:
        """Take in the model that runs, which may have just been downloaded, or be in no list."""
        self._used_options[loaded.name] = loaded.request.options
        listed = self.current
        if listed is None:
            self.models = [*self.models, _described(loaded.name, loaded.model)]
        elif not listed.is_here:
            self.models = [replace(model, is_here=True) if model == listed else model for model in self.models]
        if self._home is None or self._home.name == loaded.name:
            self._home = self.current

    def _preload(self, slot: ModelSlot, loaded: LoadedModel) -> None:
        """Load what one press can ask for, and keep what was loaded before while there is room."""
        if slot is not self._slot:
            self._drop_preloaded()
        current = self.current or _described(loaded.name, loaded.model)
        running = replace(loaded.request, name=loaded.name)
        wanted = [(current, running)]
        wanted += [(model, self._request_for(model)) for model in self.toured()]
        for device in self.devices:
            if device != loaded.model.device:
                options = _on_device(running.options, device)
                wanted.append((current, replace(running, options=options)))
        wanted += [(model, self._request_for(model)) for model in self.sizes() if model.is_here]
        self._slot, self._preloaded = slot, within_memory([*wanted, *self._preloaded])
        slot.preload([request for _, request in self._preloaded])

    def _drop_preloaded(self) -> None:
        if self._slot:
            self._slot.preload([])
        self._slot, self._preloaded, self._preloaded_for = None, [], None

    def _find_models(self) -> list[BoothModel]:
        """List the recent models, then the others that are here, then the catalog's. It reads the local ones."""
        models = []
        for listing in list_models(self._session.settings.recent_models):
            name, is_here = listing.name, bool(listing.status)
            if not self.is_open:
                break
            if listing.family:
                if is_here or not is_offline():
                    models.append(
                        BoothModel(name, listing.task, listing.family, listing.size, listing.bytes or 0, is_here)
                    )
                continue
            try:
                if name not in self._local:
                    self._local[name] = _described(name, load_model(name, ModelOptions()))
            except YoloscopeError:
                continue  # It needs options, or is damaged. The picker says which.
            models.append(self._local[name])
        return models


def within_memory(wanted: Sequence[tuple[BoothModel, ModelRequest]]) -> list[tuple[BoothModel, ModelRequest]]:
    """Keep the first, which runs, and as many of the others as the limits allow, each once."""
    kept = list(wanted[:1])
    for model, request in wanted[1:]:
        is_new = not any(request.is_same_model(other) for _, other in kept)
        total_bytes = model.bytes + sum(other.bytes for other, _ in kept)
        if is_new and len(kept) < MOST_PRELOADED and total_bytes <= MOST_PRELOADED_BYTES:
            kept.append((model, request))
    return kept


def _on_device(options: ModelOptions, device: str) -> ModelOptions:
    return replace(options, device=device, precision="auto")


def _described(name: str, model: Model) -> BoothModel:
    """Describe a local model. One that is named after a catalog model, as in yolo11s-seg.onnx, is of its family."""
    title = title_of(name).lower()
    namesakes = (entry for entry in entries() if re.search(rf"(?<![a-z0-9]){re.escape(entry.id)}(?![a-z0-9])", title))
    entry = next(namesakes, None)
    family, size = (entry.family, entry.size) if entry else ("", "")
    return BoothModel(name, model.task, family, size, _file_bytes(model.spec.export.path), is_here=True)


def _file_bytes(path: Path) -> int:
    """Add up a model's file and those of the same name, such as the .bin of an .xml."""
    try:
        return sum(file.stat().st_size for file in path.parent.iterdir() if file.stem == path.stem)
    except OSError:
        return 0


def _after(value: str, values: Sequence[str]) -> str:
    """Give the value that follows, or the first if it is the last or not among them."""
    return values[(values.index(value) + 1) % len(values)] if value in values else values[0]
