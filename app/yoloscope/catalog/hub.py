"""Gets a model named by an hf:// address into the cache."""

import hashlib
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.catalog import store
from yoloscope.catalog.download import Listener, Progress, download, make_room, refuse_if_offline, size_text
from yoloscope.catalog.fetching import checked_base
from yoloscope.catalog.hub_files import HubAddress, choose_files
from yoloscope.catalog.transfer import (
    PATIENCE_SECONDS,
    DownloadError,
    Refused,
    connected,
    host_of,
    hub_endpoint,
    refusal,
)
from yoloscope.errors import InputError, Notice
from yoloscope.system.shell import is_on
from yoloscope.system.threads import BackgroundCall

if TYPE_CHECKING:
    from huggingface_hub import ModelInfo


def folder_of(address: HubAddress) -> Path:
    return store.folder_named(f"hf-{hashlib.sha256(str(address).encode()).hexdigest()[:16]}")


def fetch_from_hub(address: HubAddress, listener: Listener) -> Path:
    """The model's file, downloaded with its side files if it is not here. A cached one is never refreshed."""
    here = store.stored(folder_of(address))
    if here:
        return here.path
    refuse_if_offline(str(address))
    endpoint = checked_base(hub_endpoint(), "HF_ENDPOINT")
    make_room(listener)
    token = _token(listener)
    try:
        return _fetch(address, endpoint, token, listener)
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


def _fetch(address: HubAddress, endpoint: str, token: str | None, listener: Listener) -> Path:
    """The bytes come by our own `download`, because `hf_hub_download` cannot be cancelled and leaves partial files."""
    from huggingface_hub import hf_hub_url

    info = BackgroundCall("download", lambda: _repository(address, endpoint, token)).wait(listener.cancel)
    listed = {file.rfilename: file for file in info.siblings or ()}
    names = choose_files(address, listed)
    total_bytes = sum(listed[name].size or 0 for name in names) or None
    tags = [tag.removeprefix("license:") for tag in info.tags or () if re.fullmatch(r"license:[\w.+-]+", tag)]
    license = ", ".join(tags) or "not stated"
    summary = f"{address} ({size_text(total_bytes)}, licence {license})"
    listener.notify(Notice(f"Downloading {summary} from {host_of(endpoint)}."))
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with ExitStack() as stack:
        files, done_bytes = {}, 0
        for file in (listed[name] for name in reversed(names)):
            name = file.rfilename
            url = hf_hub_url(address.repository, name, revision=info.sha or address.revision, endpoint=endpoint)
            start = Progress(str(address), license, done_bytes, total_bytes)
            got = stack.enter_context(download(url, start, listener, headers))
            if (file.lfs and file.lfs.sha256 != got.sha256) or file.size not in (None, got.bytes):
                raise DownloadError(
                    f"{name} arrived with another SHA-256 or size than {address} lists, and was not kept.",
                    "Try again, or download the file another way and pass its path.",
                )
            files[name], done_bytes = got.file, done_bytes + got.bytes
        return store.keep(folder_of(address), str(address), names[0], files)


def _repository(address: HubAddress, endpoint: str, token: str | None) -> "ModelInfo":
    from huggingface_hub import HfApi, constants, errors

    # Otherwise the library tells the Hub what is installed and which program runs it.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    revision = None if address.revision == "main" else address.revision
    with connected(f"{endpoint}/{address.repository}"):
        try:
            return HfApi(endpoint, token=token or False).model_info(
                address.repository, revision=revision, files_metadata=True, timeout=PATIENCE_SECONDS
            )
        except errors.HfHubHTTPError as error:
            raise refusal(error.response, address.repository) from None
        except errors.HFValidationError as error:
            raise InputError(f"{address} is not a Hugging Face address. {error}", "Check the spelling.") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise DownloadError(
                f"{host_of(endpoint)} did not answer with a list of files.",
                "If this network has a sign-in page, sign in. Check HF_ENDPOINT if it is set.",
            ) from None
