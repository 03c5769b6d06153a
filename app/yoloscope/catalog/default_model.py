"""The default model, and those that stand in for it where its publisher cannot be reached."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from yoloscope.catalog import store
from yoloscope.catalog.download import Listener, is_offline, refuse_if_offline
from yoloscope.catalog.entries import Entry, defaults
from yoloscope.catalog.fetching import WrongHash, addresses, fetch
from yoloscope.catalog.transfer import DownloadError
from yoloscope.errors import Notice

RETRY_SECONDS = 24 * 3600
"""With a stand-in at hand, a failed download does not slow the starts of the next day."""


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
                    f"No default model can be had. {error.cause}", f"{error.remedy}\nOr pass a model file with --model."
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
