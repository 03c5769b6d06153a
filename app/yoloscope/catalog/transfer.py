"""One HTTP response as a stream of chunks, which can be cancelled and never waits long for a dead host."""

import os
import queue
import threading
import time
from collections.abc import Generator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from yoloscope.errors import Cancelled, Notice, Notify, YoloscopeError

if TYPE_CHECKING:
    import httpx2

HUB = "https://huggingface.co"
CONNECT_SECONDS = 5.0
SILENCE_SECONDS = 3.0
"""After this long without an answer, a second request asks whether the host is alive."""
PROBE_SECONDS = 5.0
PATIENCE_SECONDS = 300.0
"""For a host that is alive: a caching proxy may fetch the whole file before it sends the first byte."""
STALL_SECONDS = 60.0
_POLL_SECONDS = 0.05
_CHECK_CONNECTION = "Check the connection and any proxy (HTTPS_PROXY), or set YOLOSCOPE_MIRROR."


class DownloadError(YoloscopeError):
    """The fault lies with the network or the server, so another address may work."""


class Unreachable(DownloadError):
    """The host gave no answer at all."""


class Refused(DownloadError):
    """The host answered with an error status."""

    status = 0


@dataclass(frozen=True)
class Answer:
    status: int
    total_bytes: int | None


def hub_endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")


def host_of(url: str) -> str:
    """The host and port, without any password."""
    return urlsplit(url).netloc.rpartition("@")[2]


def stream(
    url: str, headers: Mapping[str, str], cancel: threading.Event | None, notify: Notify
) -> Generator[tuple[bytes, int | None], None, None]:
    """Yield each chunk of the body with the body's whole length, where the server gives it."""
    host = host_of(url)
    with _client(url) as client:
        reader = _Reader(client, "GET", url, headers)
        try:
            answer = _await_answer(reader, client, url, cancel, notify)
            if answer.status != 200:
                error = Refused(
                    f"{host} answered HTTP {answer.status} for {urlsplit(url).path.rpartition('/')[2]}.",
                    "Try again later, or download the file another way and pass its path.",
                )
                error.status = answer.status
                raise error
            done_bytes = 0
            while (chunk := reader.take(STALL_SECONDS, cancel)) != b"":
                if not isinstance(chunk, bytes):
                    of_total = f" of {answer.total_bytes:,}" if answer.total_bytes else ""
                    how = "stalled" if chunk is None else "was cut short"
                    raise DownloadError(
                        f"The download from {host} {how} at {done_bytes:,}{of_total} bytes.", "Try again."
                    )
                done_bytes += len(chunk)
                yield chunk, answer.total_bytes
        finally:
            reader.abandon()


def _client(url: str) -> AbstractContextManager["httpx2.Client"]:
    """The Hub's own client for the Hub, so that its settings apply."""
    import httpx2

    try:
        if url.startswith(hub_endpoint() + "/"):
            from huggingface_hub import get_session

            return nullcontext(get_session())
        return httpx2.Client(follow_redirects=True)
    except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
        raise Unreachable(
            f"The proxy or certificate settings cannot be used ({type(error).__name__}).",
            "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE.",
        ) from None


def _await_answer(
    reader: "_Reader", client: "httpx2.Client", url: str, cancel: threading.Event | None, notify: Notify
) -> Answer:
    host = host_of(url)
    answer = reader.take(SILENCE_SECONDS, cancel)
    if answer is None:
        probe = _Reader(client, "HEAD", urlsplit(url)._replace(path="/", query="").geturl(), {})
        deadline, alive = time.monotonic() + PROBE_SECONDS, False
        while answer is None and not alive and time.monotonic() < deadline:
            answer = reader.take(_POLL_SECONDS, cancel)
            alive = isinstance(probe.take(0, cancel), Answer)
        probe.abandon()
        if answer is None and alive:
            notify(Notice(f"Waiting for {host} to begin sending."))
            answer = reader.take(PATIENCE_SECONDS, cancel)
    if not isinstance(answer, Answer):
        why = "it does not answer" if answer is None else str(answer)[:200].rstrip(".") or type(answer).__name__
        raise Unreachable(f"{host} cannot be reached: {why}.", _CHECK_CONNECTION)
    return answer


class _Reader:
    """Makes a request on a thread of its own, because neither a name look-up nor a socket read can be interrupted.

    It hands over an Answer, then chunks, then b"" at the end or an exception in its place.
    """

    def __init__(self, client: "httpx2.Client", method: str, url: str, headers: Mapping[str, str]) -> None:
        self._items: queue.Queue[Answer | bytes | Exception] = queue.Queue(16)
        self._abandoned = threading.Event()
        threading.Thread(target=self._read, args=(client, method, url, headers), name="download", daemon=True).start()

    def take(self, seconds: float, cancel: threading.Event | None) -> Answer | bytes | Exception | None:
        """The next item, or None if none comes in time."""
        deadline = time.monotonic() + seconds
        while not (cancel and cancel.is_set()):
            with suppress(queue.Empty):
                return self._items.get(timeout=min(seconds, _POLL_SECONDS))
            if time.monotonic() >= deadline:
                return None
        raise Cancelled

    def abandon(self) -> None:
        self._abandoned.set()

    def _read(self, client: "httpx2.Client", method: str, url: str, headers: Mapping[str, str]) -> None:
        import httpx2

        timeout = httpx2.Timeout(PATIENCE_SECONDS, connect=CONNECT_SECONDS)
        headers = {"Accept-Encoding": "identity", **headers}
        try:
            with client.stream(
                method, url, headers=headers, timeout=timeout, follow_redirects=method == "GET"
            ) as response:
                length = response.headers.get("Content-Length", "")
                known = length.isdecimal() and "Content-Encoding" not in response.headers
                self._hand_over(Answer(response.status_code, int(length) if known else None))
                for chunk in filter(None, response.iter_bytes()):
                    if not self._hand_over(chunk):
                        return
            self._hand_over(b"")
        except Exception as error:  # The owner reports it; this thread has nobody to tell.
            self._hand_over(error)

    def _hand_over(self, item: Answer | bytes | Exception) -> bool:
        while not self._abandoned.is_set():
            with suppress(queue.Full):
                self._items.put(item, timeout=_POLL_SECONDS)
                return True
        return False
