"""Gets a catalog entry into the cache, from its publisher or a mirror."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from yoloscope.catalog import store
from yoloscope.catalog.download import (
    DownloadedFile,
    Listener,
    Progress,
    download,
    make_room,
    refuse_if_offline,
    size_text,
)
from yoloscope.catalog.entries import Entry
from yoloscope.catalog.transfer import HUB, DownloadError, Unreachable, host_of, hub_endpoint
from yoloscope.errors import InputError, Notice


class WrongHash(DownloadError):
    """Its remedy says how to keep the file all the same."""


def fetch(entry: Entry, listener: Listener, *, mirror: str | None = None, accept_sha256: str | None = None) -> Path:
    """The entry's file, downloaded if it is not here. `accept_sha256` is a hash to allow beside the catalog's."""
    if store.is_here(entry):
        return store.path_of(entry)
    refuse_if_offline(entry.id)
    urls = addresses(entry, mirror)
    make_room(listener)
    unchecked = "" if entry.sha256 or accept_sha256 else " The catalog has no hash to check it against."
    summary = f"{entry.id} ({size_text(entry.bytes)}, licence {entry.license})"
    listener.notify(Notice(f"Downloading {summary} from {host_of(urls[0])}.{unchecked}"))
    failures: list[DownloadError] = []
    dead_hosts = set()
    for url in urls:
        if host_of(url) in dead_hosts:
            continue
        try:
            with download(url, Progress(entry.id, entry.license, 0, entry.bytes), listener) as got:
                _verify(entry, got, url, accept_sha256)
                return store.keep(store.path_of(entry).parent, entry.id, entry.file_name, {entry.file_name: got.file})
        except DownloadError as error:
            failures.append(error)
            if isinstance(error, Unreachable):
                dead_hosts.add(host_of(url))
    telling = min(failures, key=lambda error: isinstance(error, Unreachable))
    raise type(telling)(f"{entry.id} could not be downloaded. {telling.cause}", telling.remedy)


def addresses(entry: Entry, mirror: str | None = None) -> list[str]:
    """Where to look. With a mirror, nothing else is contacted."""
    mirror = (mirror or os.environ.get("YOLOSCOPE_MIRROR", "")).strip()
    if mirror:
        return [f"{checked_base(mirror, 'The mirror')}/{entry.file_name}"]
    return [
        checked_base(hub_endpoint(), "HF_ENDPOINT") + url.removeprefix(HUB) if url.startswith(HUB + "/") else url
        for url in entry.urls
    ]


def checked_base(url: str, setting: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    raise InputError(f"{setting} is not a web address.", "Give one that begins with https:// or http://.")


def _verify(entry: Entry, got: DownloadedFile, url: str, accept_sha256: str | None) -> None:
    if not got.bytes:
        raise DownloadError(f"{host_of(url)} sent an empty file.", "Try again later.")
    allowed = [digest.lower() for digest in (entry.sha256, accept_sha256) if digest]
    if allowed and got.sha256 not in allowed:
        raise WrongHash(
            f"The file from {host_of(url)} has the wrong SHA-256, and was not kept: it was damaged on the way, "
            f"or its publisher has replaced it.\n  expected {allowed[-1]}\n  received {got.sha256}",
            "Try again. If the same hash comes back and you trust that source, keep the file with\n"
            f"  yoloscope models get {entry.id} --accept-sha256 {got.sha256}",
        )
