"""HTTP with httpx2, and its failures in our words."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from yoloscope.errors import YoloscopeError
from yoloscope.system.shell import is_on

if TYPE_CHECKING:
    import httpx2

HUB = "https://huggingface.co"
ANSWER_SECONDS = 5.0
PATIENCE_SECONDS = 120.0
"""For a host that is alive: a caching proxy may fetch the whole file before it sends the first byte."""
_ANOTHER_WAY = "or download the file another way and pass its path."
_PROXY_SIGN_IN = (
    "Give the proxy your name and password: HTTPS_PROXY=http://name:password@host:port, and HTTP_PROXY alike."
)


class DownloadError(YoloscopeError):
    """The fault lies with the network or the server, so another address may work."""


class Unreachable(DownloadError):
    """The host gave no answer at all."""


class Refused(DownloadError):
    """The host answered with an error status."""

    status = 0


def hub_endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")


def host_of(url: object) -> str:
    """The host and port, without any password."""
    return urlsplit(str(url)).netloc.rpartition("@")[2]


@contextmanager
def connected(url: str) -> Iterator["httpx2.Client"]:
    """A client, once the address's host has shown that it is alive. Network errors in the block become ours."""
    import httpx2

    if url.startswith(hub_endpoint() + "/") and is_on("HF_HUB_OFFLINE"):
        raise Unreachable(f"HF_HUB_OFFLINE forbids downloads from {host_of(url)}.", f"Unset it, {_ANOTHER_WAY}")
    try:
        client = httpx2.Client(timeout=httpx2.Timeout(PATIENCE_SECONDS, connect=ANSWER_SECONDS))
    except OSError:
        raise Unreachable(
            "The certificates in SSL_CERT_FILE cannot be read.", "Set it to a file in PEM form, or unset it."
        ) from None
    except (ValueError, httpx2.InvalidURL):  # Their words may hold the proxy's password.
        raise Unreachable(
            "The proxy that is set cannot be used.",
            "Write HTTPS_PROXY, HTTP_PROXY and ALL_PROXY as http://host:port or socks5://host:port.",
        ) from None
    try:
        with client:
            with suppress(httpx2.RemoteProtocolError, httpx2.ReadError):  # Hanging up is a sign of life too.
                client.head(urlsplit(url)._replace(path="/", query="").geturl(), timeout=ANSWER_SECONDS)
            yield client
    except (httpx2.RequestError, httpx2.InvalidURL, UnicodeError) as error:
        raise _unreachable(url, error) from None


def chunks(url: str, headers: Mapping[str, str]) -> Iterator[tuple[bytes, int | None]]:
    """Each chunk of the body, with the body's whole length where the server gives it."""
    import httpx2

    headers = {"Accept-Encoding": "identity", **headers}
    with connected(url) as client, client.stream("GET", url, headers=headers, follow_redirects=True) as response:
        if response.status_code != 200:
            raise refusal(response, urlsplit(url).path.rpartition("/")[2])
        length = None if "Content-Encoding" in response.headers else int(response.headers.get("Content-Length", 0))
        try:
            for chunk in response.iter_bytes():
                yield chunk, length or None
        except httpx2.RequestError as error:
            how = "stalled" if isinstance(error, httpx2.TimeoutException) else "was cut short"
            place = f"{response.num_bytes_downloaded:,}" + (f" of {length:,}" if length else "")
            raise DownloadError(
                f"The download from {host_of(response.url)} {how} at {place} bytes.", "Try again."
            ) from None


def refusal(response: "httpx2.Response", name: str) -> Refused:
    status = response.status_code
    error = Refused(
        f"{host_of(response.url)} answered HTTP {status}{' (too many requests)' * (status == 429)} for {name}.",
        _PROXY_SIGN_IN if status == 407 else f"Try again later, {_ANOTHER_WAY}",
    )
    error.status = status
    return error


def _unreachable(url: str, error: Exception) -> Unreachable:
    """Names the host that failed, which after a redirect is the one that a firewall must let through."""
    import httpx2

    host = host_of(error.request.url if isinstance(error, httpx2.RequestError) else url)
    silent = isinstance(error, httpx2.TimeoutException)
    why = "it does not answer" if silent else str(error)[:200].rstrip(".") or type(error).__name__
    remedy = "Check the connection and any proxy (HTTPS_PROXY), or set YOLOSCOPE_MIRROR."
    if isinstance(error, httpx2.ProxyError):
        why, remedy = f"the proxy says {why}", _PROXY_SIGN_IN if why.startswith("407") else remedy
    elif "certificate" in why.lower():
        remedy = "Check this machine's clock. If your network has its own authority, name its file in SSL_CERT_FILE."
    return Unreachable(f"{host} cannot be reached: {why}.", remedy)
