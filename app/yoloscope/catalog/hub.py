"""Gets a model named by an hf:// address into the cache."""

import hashlib
import json
import re
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from yoloscope.catalog import store
from yoloscope.catalog.download import Listener, Progress, download, make_room, refuse_if_offline, size_text
from yoloscope.catalog.fetching import checked_base
from yoloscope.catalog.hub_files import HubAddress, choose_files
from yoloscope.catalog.transfer import DownloadError, Refused, host_of, hub_endpoint, stream
from yoloscope.errors import InputError, Notice
from yoloscope.system.shell import is_on

MAX_LISTING_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class _Listing:
    commit: str
    license: str
    sizes: dict[str, int | None]
    hashes: dict[str, str]


def folder_of(address: HubAddress) -> Path:
    return store.folder_named(f"hf-{hashlib.sha256(str(address).encode()).hexdigest()[:16]}")


def fetch_from_hub(address: HubAddress, listener: Listener) -> Path:
    """The model's file, downloaded with its side files if it is not here. A cached one is never refreshed."""
    if here := store.stored(folder_of(address)):
        return here.path
    refuse_if_offline(str(address))
    endpoint = checked_base(hub_endpoint(), "HF_ENDPOINT")
    make_room(listener)
    headers = {"Authorization": f"Bearer {token}"} if (token := _token(listener)) else {}
    try:
        return _fetch(address, endpoint, headers, listener)
    except Refused as error:
        if error.status not in (401, 403, 404):
            raise
        raise InputError(
            f"{address} does not exist, or needs permission (HTTP {error.status}).",
            "Check the spelling, and that your token (HF_TOKEN, or `hf auth login`) is still valid and has access."
            if token
            else "Check the spelling. For a private or gated repository, set HF_TOKEN.",
        ) from None


def _token(listener: Listener) -> str | None:
    """The user's token. One that cannot be used is passed over, because public repositories need none."""
    from huggingface_hub import get_token

    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        return None
    with suppress(Exception):  # It may read a file, or sign in over the network.
        token = get_token()
        if token is None or (token.isascii() and token.isprintable()):
            return token
    listener.notify(Notice("Your Hugging Face token cannot be read, so none is sent.", "warning"))
    return None


def _fetch(address: HubAddress, endpoint: str, headers: dict[str, str], listener: Listener) -> Path:
    listing = _list_repository(address, endpoint, headers, listener)
    names = choose_files(address, listing.sizes)
    total_bytes = sum(listing.sizes[name] or 0 for name in names) or None
    summary = f"{address} ({size_text(total_bytes)}, licence {listing.license})"
    listener.notify(Notice(f"Downloading {summary} from {host_of(endpoint)}."))
    with ExitStack() as stack:
        files, done_bytes = {}, 0
        for name in reversed(names):
            url = f"{endpoint}/{address.repository}/resolve/{listing.commit}/{quote(name)}"
            start = Progress(str(address), listing.license, done_bytes, total_bytes)
            got = stack.enter_context(download(url, start, listener, headers))
            if listing.hashes.get(name, got.sha256) != got.sha256 or listing.sizes[name] not in (None, got.bytes):
                raise DownloadError(
                    f"{name} arrived with another SHA-256 or size than {address} lists, and was not kept.",
                    "Try again, or download the file another way and pass its path.",
                )
            files[name], done_bytes = got.file, done_bytes + got.bytes
        return store.keep(folder_of(address), str(address), names[0], files)


def _list_repository(address: HubAddress, endpoint: str, headers: dict[str, str], listener: Listener) -> _Listing:
    revision = "" if address.revision == "main" else f"/revision/{address.revision}"
    url, body = f"{endpoint}/api/models/{address.repository}{revision}?blobs=true", bytearray()
    with closing(stream(url, headers, listener.cancel, listener.notify)) as chunks:
        for chunk, _ in chunks:
            body += chunk
            if len(body) > MAX_LISTING_BYTES:
                raise DownloadError(f"The file list of {address} is over the limit of {MAX_LISTING_BYTES >> 20} MB.")
    try:
        info = json.loads(body)
        licenses = [
            tag.removeprefix("license:") for tag in info.get("tags", ()) if re.fullmatch(r"license:[\w.+-]+", tag)
        ]
        files = {str(file["rfilename"]): file for file in info["siblings"]}
        return _Listing(
            commit=quote(info.get("sha") or address.revision, safe=""),
            license=", ".join(licenses) or "not stated",
            sizes={name: None if file.get("size") is None else int(file["size"]) for name, file in files.items()},
            hashes={name: file["lfs"]["sha256"] for name, file in files.items() if file.get("lfs")},
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        raise DownloadError(
            f"{host_of(endpoint)} did not answer with a list of files.",
            "If this network has a sign-in page, sign in. Check HF_ENDPOINT if it is set.",
        ) from None
