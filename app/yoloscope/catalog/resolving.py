"""From what a user calls a model, or from no name at all, to a file on this machine."""

import hashlib
import os
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from yoloscope.catalog import store
from yoloscope.catalog.download import Listener, Progress, is_offline, refuse_if_offline
from yoloscope.catalog.entries import Entry, defaults, find, suggestion
from yoloscope.catalog.fetching import WrongHash, addresses, fetch
from yoloscope.catalog.hub import fetch_from_hub
from yoloscope.catalog.hub_files import is_hub_address, parse_address
from yoloscope.catalog.transfer import DownloadError
from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.model.formats.locating import holds_model
from yoloscope.model.formats.readers import MODEL_SUFFIXES
from yoloscope.system.folders import user_path

RETRY_SECONDS = 24 * 3600
"""With a stand-in at hand, a failed download does not slow the starts of the next day."""


@dataclass(frozen=True)
class Resolved:
    name: str
    """A catalog id, an hf:// address, or the path as it was given: resolving it again gives the same model."""
    path: Path
    metadata: Mapping[str, object] | None = None
    """For `read_export`."""


def resolve(
    name: str | None,
    *,
    notify: Notify = ignore,
    progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
    mirror: str | None = None,
) -> Resolved:
    """Find a path, a catalog id or an hf:// address, downloading if need be. Only None may give a stand-in."""
    listener = Listener(notify, progress, cancel, must_keep=False)
    if name is None:
        return _from_entry(fetch_default(listener, mirror))
    if is_hub_address(name):
        address = parse_address(name)
        return Resolved(str(address), fetch_from_hub(address, listener))
    if not name.strip():
        raise InputError("The model's name is empty.", "Give a file, an export folder or a catalog id.")
    path = user_path(name)
    entry = find(name) if path.name == name else None
    # A folder of results that is named after a catalog model does not hide that model.
    if os.path.exists(path) and (entry is None or path.is_file() or holds_model(path)):  # noqa: PTH110
        return Resolved(name, path)
    if entry:
        fetch(entry, listener, mirror=mirror)
        return _from_entry(entry)
    dropped = next((model for model in store.local_models() if model.name == name), None)
    if dropped:
        return Resolved(name, dropped)
    raise _not_found(name, path)


def _from_entry(entry: Entry) -> Resolved:
    return Resolved(entry.id, store.path_of(entry), entry.metadata)


def _not_found(name: str, path: Path) -> InputError:
    if re.match(r"\w+://", name):
        return InputError(
            "A model cannot be opened from a web address.",
            "Download the file and pass its path, or write hf://owner/repo/file for Hugging Face.",
        )
    listing = "`yoloscope models list` shows the named models."
    if path.name == name and not path.suffix:
        return InputError(f"{name} is neither a file nor a model in the catalog.", suggestion(name) + listing)
    entry, similar = find(path.stem), _similar_file(path)
    if entry:
        remedy = f"Check the path, or give just `{entry.id}` to download that model from the catalog."
    elif similar:
        remedy = f"Did you mean {similar}?"
    elif re.fullmatch(r"\w[\w.-]*/\w[\w-]*", name) and not os.path.exists(path.parent):  # noqa: PTH110
        remedy = f"Check the path. For a repository on Hugging Face, write hf://{name}."
    else:
        remedy = f"Check the path. {listing}"
    return InputError(f"The model {name} does not exist.", remedy)


def _similar_file(path: Path) -> Path | None:
    import difflib

    try:
        names = [other.name for other in path.parent.iterdir() if other.suffix.lower() in ("", *MODEL_SUFFIXES)]
    except (OSError, ValueError):
        return None
    return next((path.with_name(near) for near in difflib.get_close_matches(path.name, names, 1, 0.75)), None)


def fetch_default(listener: Listener, mirror: str | None) -> Entry:
    """The first of the defaults that is in the cache or can be got there."""
    first, *stand_ins = defaults()
    if store.is_here(first):
        return first
    at_hand = next(filter(store.is_here, stand_ins), None)
    if at_hand and (is_offline() or _failed_lately(first, mirror)):
        listener.notify(Notice(f"Using {at_hand.id}. For the usual default, run `yoloscope models get {first.id}`."))
        return at_hand
    refuse_if_offline(first.id)
    chain = [first, at_hand] if at_hand else [first, *stand_ins]
    for entry, following in zip(chain, [*chain[1:], None], strict=True):
        try:
            fetch(entry, listener, mirror=mirror)
            break
        except DownloadError as error:
            if following is None:
                raise DownloadError(
                    f"No default model can be had. {error.cause}", f"{error.remedy}\nOr choose a model file (--model)."
                ) from None
            remedy = f"\n{error.remedy}\n" if isinstance(error, WrongHash) else " "
            listener.notify(Notice(f"{error.cause}{remedy}Trying {following.id} instead.", "warning"))
    if entry is not first:
        with suppress(OSError):
            _failure_mark(first, mirror).touch()
    return entry


def _failure_mark(entry: Entry, mirror: str | None) -> Path:
    """One for each address, so that a new mirror is tried at once."""
    return store.root() / f".failed-{hashlib.sha256(ascii(addresses(entry, mirror)).encode()).hexdigest()[:16]}"


def _failed_lately(entry: Entry, mirror: str | None) -> bool:
    try:
        return abs(time.time() - _failure_mark(entry, mirror).stat().st_mtime) < RETRY_SECONDS
    except OSError:
        return False
