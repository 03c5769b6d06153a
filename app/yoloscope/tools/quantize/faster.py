"""The window's "Make it faster": quantises the present model on the present source, and keeps it if that pays."""

import itertools
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import msgspec

from yoloscope.catalog.resolving import resolve
from yoloscope.errors import Cancelled, ignore
from yoloscope.model.model import Model
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.agreement import Agreement
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.option_parsers import format_input_size
from yoloscope.results import Frame
from yoloscope.sinks.paths import write_failure
from yoloscope.system.child import Child
from yoloscope.system.folders import prove_writable, user_path
from yoloscope.tools.quantize import library
from yoloscope.tools.quantize.quantising import check_float, frames_from, frames_that_fit, require_nncf, shrunk

FRAMES = 100
LEAST_SPEED_UP = 1.15
_LEAST_OBJECTS = 5
_LIVE_GAP_SECONDS = 0.1
READING_SHARE = 0.2


@dataclass(frozen=True)
class Gain:
    float_fps: float
    """The network's alone, on the model's device."""
    int8_fps: float
    agreement: Agreement
    name: str | None = None
    """What to open the INT8 model by. None if it was not kept."""

    @property
    def speed_up(self) -> float:
        return self.int8_fps / self.float_fps

    @property
    def objection(self) -> str | None:
        if self.agreement.wrong:
            return f"INT8 changes this model's answers: {self.agreement.words()}."
        if self.speed_up < LEAST_SPEED_UP:
            return "INT8 is not clearly faster on this machine."
        if self.agreement.expected < _LEAST_OBJECTS:
            return "The model finds too little here to prove its answers. Try again with some objects in view."
        return None


def make_faster(
    model: Model,
    options: ModelOptions,
    footage: str | Iterable[Frame],
    *,
    aspect: Fraction | None = None,
    source_name: str = "",
    on_progress: Callable[[str, float], None] = lambda text, share: None,
    cancel: threading.Event | None = None,
    keep_unproven: bool = False,
) -> Gain:
    """Calibrate and measure an INT8 copy, and keep it if it is a gain. Cancelling leaves nothing behind.

    `options` are those that the model was loaded with. `footage` is a source's text, with any `aspect`, or for a
    camera that is already open its frames as they come. The copy replaces only one that was made of the same model,
    source and input size.

    `keep_unproven` is for a caller that measures the copy itself: only one with wrong answers is then dropped.

    The work is done in a child process, since NNCF cannot be interrupted, holds the GIL for seconds and takes over the
    standard output.
    """
    check_float(model.spec)
    require_nncf()
    cancel = cancel or threading.Event()
    input_size = format_input_size(options.input_size)
    folder = _folder(model, source_name, input_size)
    count = frames_that_fit(model.spec, FRAMES)
    if isinstance(footage, str):
        frames = _until(cancel, frames_from([footage], count, ignore, aspect))
    else:
        frames = _spaced(_until(cancel, footage))

    def reported() -> Iterator[Frame]:
        for number, frame in enumerate(itertools.islice(frames, count)):
            on_progress("Taking frames", READING_SHARE * number / count)
            yield frame

    pictures = shrunk(model.spec, reported())
    found, steps = resolve(model.name), itertools.count()
    recipe = Recipe(found.name, found.path, found.metadata, options)

    def on_step(text: str) -> None:  # there is one for each picture, and a few more
        share = min(next(steps) / (len(pictures) + 4), 1)
        on_progress(text.capitalize(), READING_SHARE + (1 - READING_SHARE) * share)

    try:
        library.root().mkdir(parents=True, exist_ok=True)
        prove_writable(library.root())
        with tempfile.TemporaryDirectory(prefix=".", dir=library.root(), ignore_cleanup_errors=True) as scratch:
            made = Path(scratch, "made")
            with Child("yoloscope.tools.quantize.faster_child") as child:
                for picture in pictures:
                    child.ask({}, picture.pixels(), cancel=cancel)
                request = {"recipe": recipe.as_json(), "folder": str(made)}
                gain = msgspec.convert(child.ask(request, cancel=cancel, on_step=on_step), Gain)
            if gain.agreement.wrong or (gain.objection and not keep_unproven):
                return gain
            agreement = gain.agreement.f1 or 0
            receipt = library.Optimized(1, _original(model), gain.speed_up, agreement, source_name, input_size)
            _keep(made, folder, receipt)
    except OSError as error:
        raise write_failure(library.root(), error) from None
    return Gain(gain.float_fps, gain.int8_fps, gain.agreement, str(folder))


def _until(cancel: threading.Event, frames: Iterable[Frame]) -> Iterator[Frame]:
    yield from itertools.takewhile(lambda _: not cancel.is_set(), frames)
    if cancel.is_set():
        raise Cancelled


def _spaced(frames: Iterable[Frame]) -> Iterator[Frame]:
    last = None
    for frame in frames:
        if last is None or abs(frame.time - last) >= _LIVE_GAP_SECONDS * 0.9:
            last = frame.time
            yield frame


def _original(model: Model) -> str:
    path = user_path(model.name)
    return str(path.resolve()) if path.exists() else model.name


def _folder(model: Model, source_name: str, input_size: str) -> Path:
    spec = model.spec
    reading = spec.head, spec.labels, spec.preprocessing, spec.fit, spec.pad, source_name, input_size
    return library.folder_for(_original(model), f"{spec.export.digest()} {reading}")


def _keep(made: Path, folder: Path, receipt: library.Optimized) -> None:
    (made / library.RECEIPT).write_bytes(msgspec.json.encode(receipt))
    folder.parent.mkdir(exist_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    made.rename(folder)
