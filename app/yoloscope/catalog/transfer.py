"""One HTTP response as a stream of chunks, which can be cancelled and never waits long for a dead host."""

import os
import queue
import re
import threading
import time
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from yoloscope.errors import Cancelled, Notice, Notify, YoloscopeError
from yoloscope.system.shell import is_on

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
RETRY_AFTER_SECONDS = 30
"""A busy host that asks for a wait of up to this long gets it, once."""
_POLL_SECONDS = 0.05
_ANOTHER_WAY = "or download the file another way and pass its path."
_PROXY_SIGN_IN = (
    "Give the proxy your name and password: HTTPS_PROXY=http://name:password@host:port, and HTTP_PROXY alike."
)

Chunks = Generator[tuple[bytes, int | None], None, None]


class DownloadError(YoloscopeError):
    """The fault lies with the network or the server, so another address may work."""


class Unreachable(DownloadError):
    """The host gave no answer at all."""


class Refused(DownloadError):
    """The host answered with an error status."""

    status = 0
    wait_seconds: int | None = None


@dataclass(frozen=True)
class Answer:
    status: int
    total_bytes: int | None
    wait_seconds: int | None
    host: str
    """The last one, after any redirects."""


def hub_endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")


def host_of(url: str) -> str:
    """The host and port, without any password."""
    return urlsplit(url).netloc.rpartition("@")[2]


def stream(url: str, headers: Mapping[str, str], cancel: threading.Event | None, notify: Notify) -> Chunks:
    """Yield each chunk of the body with the body's whole length, where the server gives it."""
    if url.startswith(hub_endpoint() + "/") and is_on("HF_HUB_OFFLINE"):
        raise Unreachable(f"HF_HUB_OFFLINE forbids downloads from {host_of(url)}.", f"Unset it, {_ANOTHER_WAY}")
    try:
        yield from _attempt(url, headers, cancel, notify)
    except Refused as error:
        if error.wait_seconds is None or error.wait_seconds > RETRY_AFTER_SECONDS:
            raise
        notify(Notice(f"{host_of(url)} is busy. Trying again in {error.wait_seconds} s."))
        if (cancel or threading.Event()).wait(error.wait_seconds):
            raise Cancelled from None
        yield from _attempt(url, headers, cancel, notify)


def _attempt(url: str, headers: Mapping[str, str], cancel: threading.Event | None, notify: Notify) -> Chunks:
    with _client(url) as client:
        reader = _Reader(client, "GET", url, headers)
        try:
            answer = _await_answer(reader, client, url, cancel, notify)
            if answer.status != 200:
                raise _refused(answer, urlsplit(url).path.rpartition("/")[2])
            done_bytes = 0
            while (chunk := reader.take(STALL_SECONDS, cancel)) != b"":
                if not isinstance(chunk, bytes):
                    of_total = f" of {answer.total_bytes:,}" if answer.total_bytes else ""
                    how = "stalled" if chunk is None else "was cut short"
                    raise DownloadError(
                        f"The download from {answer.host} {how} at {done_bytes:,}{of_total} bytes.", "Try again."
                    )
                done_bytes += len(chunk)
                yield chunk, answer.total_bytes
        finally:
            reader.abandon()


def _client(url: str) -> "httpx2.Client":
    import httpx2

    try:
        # httpx2 gives up if any proxy variable is one that it cannot use, even one that this address does not need.
        with suppress(ValueError, ImportError, httpx2.InvalidURL):
            return httpx2.Client()
        return httpx2.Client(transport=httpx2.HTTPTransport(proxy=_proxy_for(url)))
    except OSError:
        raise Unreachable(
            "The certificates in SSL_CERT_FILE cannot be read.", "Set it to a file in PEM form, or unset it."
        ) from None
    except (ValueError, ImportError, httpx2.InvalidURL):  # Their words may hold the proxy's password.
        raise Unreachable(
            f"The proxy that is set for {host_of(url)} cannot be used.",
            "Write HTTPS_PROXY, HTTP_PROXY and ALL_PROXY as http://host:port or socks5://host:port.",
        ) from None


def _proxy_for(url: str) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    proxies = {} if proxy_bypass(host_of(url)) else getproxies()
    if proxy := proxies.get(urlsplit(url).scheme) or proxies.get("all"):
        return proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}"  # GNOME writes socks://
    return None


def _refused(answer: Answer, name: str) -> Refused:
    when = f"in {answer.wait_seconds} s" if answer.wait_seconds else "later"
    meaning = " (too many requests)" if answer.status == 429 else ""
    error = Refused(
        f"{answer.host} answered HTTP {answer.status}{meaning} for {name}.",
        _PROXY_SIGN_IN if answer.status == 407 else f"Try again {when}, {_ANOTHER_WAY}",
    )
    error.status, error.wait_seconds = answer.status, answer.wait_seconds
    return error


def _unreachable(url: str, error: object) -> Unreachable:
    """Names the host that failed, which after a redirect is the one that a firewall must let through."""
    import httpx2

    host = host_of(str(error.request.url) if isinstance(error, httpx2.RequestError) else url)
    silent = error is None or isinstance(error, httpx2.TimeoutException)
    why = "it does not answer" if silent else str(error)[:200].rstrip(".") or type(error).__name__
    remedy = "Check the connection and any proxy (HTTPS_PROXY), or set YOLOSCOPE_MIRROR."
    if isinstance(error, httpx2.ProxyError):
        why, remedy = f"the proxy says {why}", _PROXY_SIGN_IN if why.startswith("407") else remedy
    elif "certificate" in why.lower():
        remedy = "Check this machine's clock. If your network has its own authority, name its file in SSL_CERT_FILE."
    return Unreachable(f"{host} cannot be reached: {why}.", remedy)


def _answer(response: "httpx2.Response") -> Answer:
    headers = response.headers
    length = "" if "Content-Encoding" in headers else headers.get("Content-Length", "")
    # Hugging Face states the wait as RateLimit: "api";r=0;t=55.
    wait = re.fullmatch(r"([0-9]{1,9})", headers.get("Retry-After", "")) or re.search(
        r"\br=0; *t=([0-9]{1,9})", headers.get("RateLimit", "")
    )
    return Answer(
        response.status_code,
        int(length) if length.isdecimal() else None,
        int(wait[1]) if wait and response.status_code in (429, 503) else None,
        host_of(str(response.url)),
    )


def _await_answer(
    reader: "_Reader", client: "httpx2.Client", url: str, cancel: threading.Event | None, notify: Notify
) -> Answer:
    answer = reader.take(SILENCE_SECONDS, cancel)
    if answer is None:
        probe = _Reader(client, "HEAD", urlsplit(url)._replace(path="/", query="").geturl(), {})
        deadline, alive = time.monotonic() + PROBE_SECONDS, False
        while answer is None and not alive and time.monotonic() < deadline:
            answer = reader.take(_POLL_SECONDS, cancel)
            alive = isinstance(probe.take(0, cancel), Answer)
        probe.abandon()
        if answer is None and alive:
            notify(Notice(f"Waiting for {host_of(url)} to begin sending."))
            answer = reader.take(PATIENCE_SECONDS, cancel)
    if not isinstance(answer, Answer):
        raise _unreachable(url, answer)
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
                self._hand_over(_answer(response))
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
