"""The two public functions."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sized
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from yoloscope.config import Config
from yoloscope.config_file import configs_for
from yoloscope.errors import InputError
from yoloscope.model.model import Model
from yoloscope.options import OPTIONS
from yoloscope.pipeline.loading import load_model, log_notice
from yoloscope.pipeline.results_of import results_in_step, results_of
from yoloscope.pipeline.source_list import expanded
from yoloscope.results import Pixels, Result
from yoloscope.sources.arrays import NAME, frames_of

Name = str | int | os.PathLike[str]
Classes = str | int | Iterable[str | int]
Regions = Mapping[str, Iterable[Any]]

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
    source: Name | Iterable[Name] | Iterable[Pixels | tuple[Pixels, float]],
    model: Model | str | os.PathLike[str] | None = None,
    *,
    conf: float | None = None,
    iou: float | None = None,
    max_objects: int | None = None,
    classes: Classes | None = None,
    fps: float | None = None,
    skip_still: bool | None = None,
    tiles: str | int | None = None,
    crop: Iterable[float] | None = None,
    camera_mode: str | None = None,
    aspect: str | float | None = None,
    source_fps: float | None = None,
    track: bool | None = None,
    lines: Regions | None = None,
    zones: Regions | None = None,
    regions: str | os.PathLike[str] | None = None,
    anchor_point: str | None = None,
    blur: Classes | None = None,
    hide: str | Iterable[str] | None = None,
    annotate_blurred: bool | None = None,
    mask_opacity: float | None = None,
    mirror: bool | None = None,
) -> Generator[Result, None, None]:
    """Results for a camera, video, picture, folder, pattern, stream URL or "demo"; for a list of those; or for any
    iterable of BGR arrays, or of (array, seconds).

    Live sources run at once and skip to their newest frames. Files run in turn and lose none. Leaving the loop stops
    the threads and frees the sources. If you keep the generator in a variable, call its `close()`.
    """
    options = _options(locals())
    if _is_name(source) or (isinstance(source, np.ndarray) and source.ndim == 3):
        source = [source]  # type: ignore[assignment]
    if not isinstance(source, Iterable) or isinstance(source, bytes | Mapping):
        raise InputError(f"A source cannot be a {type(source).__name__}.", "Pass names, or BGR arrays.")
    return _results(source, options, partial(_load, loaded=model if isinstance(model, Model) else None))


def _results(
    source: Iterable[Any], options: Mapping[str, Any], load: Callable[[Config], Model]
) -> Generator[Result, None, None]:
    items = iter(source)
    if (first := next(items, items)) is items:
        return
    if not _is_name(first):
        config = Config.parse(**options)
        frames = frames_of(chain([first], items), keep_size=config.tracks)
        yield from results_in_step(
            frames, config.but(name=NAME), load(config), log_notice, ends=isinstance(source, Sized)
        )
        return
    names = [first, *items]
    if others := [name for name in names if not _is_name(name)]:
        raise InputError(f"The list of sources holds a {type(others[0]).__name__}.", "Pass only names, or only arrays.")
    configs, _ = configs_for([str(_plain(name)) for name in names], options)
    yield from results_of(expanded(configs), load, log_notice)


def _load(config: Config, loaded: Model | None = None) -> Model:
    return loaded or load_model(config.model, config.model_options(), notify=log_notice)


def _is_name(source: object) -> bool:
    return isinstance(source, str | os.PathLike | Integral) and not isinstance(source, bool)


def _options(arguments: Mapping[str, object]) -> dict[str, Any]:
    """Pick the options from the arguments of `run`, by their keys, and refuse at once any that cannot be used."""
    by_key = {_KEYS.get(name, name): value for name, value in arguments.items() if not isinstance(value, Model)}
    options = {key: _plain(value) for key, value in by_key.items() if key in OPTIONS}
    Config.parse(**options)
    return options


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
