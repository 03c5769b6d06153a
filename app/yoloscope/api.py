"""The public functions, and the iterator that `run` gives."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sized
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from yoloscope.config import Config
from yoloscope.config_file import config_file_in, read_config
from yoloscope.errors import InputError
from yoloscope.model.model import Model
from yoloscope.options import OPTIONS, RecordingOptions
from yoloscope.pipeline.batch import expanded, updates_in_step, updates_of
from yoloscope.pipeline.loading import load_model, log_notice
from yoloscope.pipeline.postprocess import with_ending
from yoloscope.regions import Event
from yoloscope.results import Result
from yoloscope.sinks.sink import Update
from yoloscope.sources.frames import ARRAYS_NAME, FrameSource, frames_of
from yoloscope.system.threads import BackgroundCall, is_background_thread

Name = str | int | os.PathLike[str]
Classes = str | int | Iterable[str | int]
Regions = Mapping[str, Iterable[Any]]

_Updates = Generator[Update, None, None]
_OnEvent = Callable[[Event], object]

_CLOSING_SECONDS = 5.0
_KEYS = {"lines": "line", "zones": "zone"}
"""The arguments whose options go by other names."""


def load(
    model: str | os.PathLike[str] | None = None,
    device: str = "AUTO",
    *,
    precision: str = "auto",
    input_size: str | int = "auto",
    labels: str | os.PathLike[str] | None = None,
    anchors: str | os.PathLike[str] | None = None,
) -> Model:
    """Open a model file, an export folder, a catalog id or `hf://owner/repo[/file]`; None is the default model.

    The arguments mean what the command line's options of the same names do. Raises `InputError` for a model or
    option that cannot be used, and `YoloscopeError` for any other failure. Notices go to the "yoloscope" logger.
    """
    config = Config.parse(device=device, precision=precision, input_size=input_size, labels=labels, anchors=anchors)
    return load_model(model, config.model_options(), notify=log_notice)


def run(
    source: Name | Iterable[Name] | Iterable[NDArray[Any] | tuple[NDArray[Any], float]],
    model: Model | str | os.PathLike[str] | None = None,
    *,
    conf: float | None = None,
    iou: float | None = None,
    max_objects: int | None = None,
    classes: Classes | None = None,
    merge: Mapping[str, Classes] | str | Iterable[str] | None = None,
    fps: float | None = None,
    skip_still: bool | None = None,
    tiles: str | int | None = None,
    crop: Iterable[float] | None = None,
    camera_mode: str | None = None,
    aspect: str | float | None = None,
    source_fps: float | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    join: bool | None = None,
    recorded_at: datetime | str | None = None,
    track: bool | None = None,
    lines: Regions | None = None,
    zones: Regions | None = None,
    ignore: Iterable[Any] | None = None,
    ground: str | tuple[Iterable[Any], Iterable[float]] | None = None,
    regions: str | os.PathLike[str] | None = None,
    anchor_point: str | None = None,
    blur: Classes | None = None,
    hide: str | Iterable[str] | None = None,
    annotate_blurred: bool | None = None,
    mask_opacity: float | None = None,
    mirror: bool | None = None,
    speed_unit: str | None = None,
    on_event: Callable[[Event], object] | None = None,
) -> "Results":
    """Give the results for a camera, video, picture, folder, pattern, stream URL, config file or "demo"; for a list of
    those; or for any iterable of BGR arrays, or of (array, seconds).

    Live sources run at once and skip to their newest frames. Files run in turn and lose none. `on_event` is called
    with every event, also with those that have no frame, on the thread that asks for the next result.
    """
    options = _options(locals())
    config = Config.parse(**options)
    if _is_name(source) or (isinstance(source, np.ndarray) and source.ndim == 3):
        source = [source]  # type: ignore[assignment]
    if not isinstance(source, Iterable) or isinstance(source, bytes | Mapping):
        raise InputError(f"A source cannot be a {type(source).__name__}.", "Pass names, or BGR arrays.")
    if on_event is not None and not callable(on_event):
        raise InputError(f"on_event cannot be a {type(on_event).__name__}.", "Pass a function that takes an event.")
    loaded = model if isinstance(model, Model) else None
    return Results(partial(_updates, source, config, options, loaded), on_event)


class Results:
    """What `run` gives: an iterator of results, for `for`, `async for`, `with` and `async with`.

    Nothing starts before the first result is asked for. Closing it, or letting go of it, frees the sources.
    """

    def __init__(self, updates: Callable[[threading.Event], _Updates], on_event: _OnEvent | None) -> None:
        self._stream = _Stream(updates, on_event)
        self._awaited: Future[Update | None] | None = None
        weakref.finalize(self, self._stream.close)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Result:
        for update in iter(self._stream.next_update, None):
            result = self._stream.deliver(update)
            if result:
                return result
        self._stream.tell()
        raise StopIteration

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Result:
        import asyncio

        while True:
            # A wait that is cancelled, as by a timeout, leaves the update for the next one.
            self._awaited = self._awaited or BackgroundCall("next", self._stream.next_update)
            try:
                update = await asyncio.wrap_future(self._awaited)
            except Exception:
                self._awaited = None
                raise
            self._awaited = None
            if update is None:
                self._stream.tell()
                raise StopAsyncIteration
            result = self._stream.deliver(update)
            if result:
                return result

    def close(self) -> None:
        """Stop, and free the sources. It works from any thread, and ends a loop that is waiting for a result."""
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        import asyncio

        await asyncio.to_thread(self._stream.stop)
        self.close()


class _Stream:
    """Turns a run's updates into results and calls of `on_event`. It does not keep its `Results` alive."""

    def __init__(self, updates: Callable[[threading.Event], _Updates], on_event: _OnEvent | None) -> None:
        self._stopping = threading.Event()
        self._updates = updates(self._stopping)
        self._on_event = on_event
        self._reading = threading.RLock()
        self._is_reading = False
        self._frameless: dict[str, tuple[Event, ...]] = {}
        """By source, the events that wait for its next result."""
        self._untold: deque[Event] = deque()
        """The events that `on_event` has yet to get. It may close the run, which adds those of the end."""

    def next_update(self) -> Update | None:
        """Wait for the next update. None at the end."""
        with self._reading:
            self._is_reading = True
            try:
                for update in self._updates:
                    if not self._stopping.is_set():
                        return update
                    self._untold += update.events
            finally:
                self._is_reading = False
        return None

    def deliver(self, update: Update) -> Result | None:
        """Pass an update's events to `on_event`, and return its result with the events that have waited for one."""
        self._untold += update.events
        self.tell()
        result = update.result
        if result is None:
            for event in update.events:
                self._frameless[event.source] = (*self._frameless.get(event.source, ()), event)
            return None
        waiting = self._frameless.pop(result.frame.source, ())
        return replace(result, events=(*waiting, *result.events)) if waiting else result

    def stop(self) -> None:
        """End the run. If another thread is stuck in it, as in a compiler, that thread ends it when it gets out."""
        self._stopping.set()
        if self._reading.acquire(timeout=_CLOSING_SECONDS):
            try:
                if not self._is_reading:  # Or this is a signal handler, or the program's own generator.
                    self.next_update()
            finally:
                self._reading.release()

    def close(self) -> None:
        """End the run, and tell its last events.

        The garbage collector or a logging handler may call this on a thread of the run, which cannot wait for itself.
        """
        self._stopping.set()
        if is_background_thread():
            BackgroundCall("close", self._end)
        else:
            self._end()

    def _end(self) -> None:
        self.stop()
        self.tell()

    def tell(self) -> None:
        """Pass the events that wait to `on_event`, in order."""
        while True:
            try:
                event = self._untold.popleft()  # Another thread may have closed the run, and take some too.
            except IndexError:
                return
            if self._on_event:
                self._on_event(event)


def _updates(
    source: Iterable[Any], shared: Config, options: Mapping[str, Any], loaded: Model | None, stopping: threading.Event
) -> _Updates:
    """Run the sources with the `shared` config. A config file gets the `options` that it was made of."""

    def load(config: Config) -> Model:
        return loaded or load_model(config.model, config.model_options(), notify=log_notice, cancel=stopping)

    items = iter(source)
    first = items if stopping.is_set() else next(items, items)
    if first is items:
        return
    if not _is_name(first):
        config = shared.but(name=ARRAYS_NAME)
        if any(options.get(key) for key in RecordingOptions.declared()):
            raise InputError(
                "start, end, join and recorded_at are for video files.", "Choose the arrays before passing them."
            )
        frames = frames_of(chain([first], items), keep_size=config.tracks, fps=config.source_fps)
        arrays = FrameSource(ARRAYS_NAME, frames, may_delay=isinstance(source, Sized))
        arrays.aspect = config.aspect
        yield from _ending_last_result(updates_in_step(arrays, config, load(config), log_notice, stopping))
        return
    names = [first, *items]
    for name in names:
        if not _is_name(name):
            raise InputError(f"The list of sources holds a {type(name).__name__}.", "Pass only names, or only arrays.")
    texts = [str(_plain(name)) for name in names]
    path = config_file_in(texts)
    if path is None:
        configs = [shared.but(source=text) for text in texts]
    else:
        file = read_config(path, options)
        file.warn_of_unused_keys(log_notice)
        configs = list(file.cameras)
    yield from updates_of(expanded(configs, log_notice), load, log_notice, stopping)


def _ending_last_result(updates: _Updates) -> _Updates:
    """A generator's end is known only after its last result has gone out, so that result is completed in place."""
    last: Result | None = None
    with closing(updates):
        for update in updates:
            if last and update.frame is None:
                ended = with_ending(last, update.events, update.tallies)
                vars(last).update(events=ended.events, tallies=ended.tallies)
            last = update.result
            yield update


def _is_name(source: object) -> bool:
    return isinstance(source, str | os.PathLike | Integral) and not isinstance(source, bool)


def _options(arguments: Mapping[str, object]) -> dict[str, Any]:
    """Pick the options from the arguments of `run`, by their keys."""
    by_key = {_KEYS.get(name, name): value for name, value in arguments.items() if not isinstance(value, Model)}
    return {key: _plain(value) for key, value in by_key.items() if key in OPTIONS}


def _plain(value: object) -> Any:
    """NumPy's numbers, paths, sets and generators as Python's own numbers, text and lists."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    return value
