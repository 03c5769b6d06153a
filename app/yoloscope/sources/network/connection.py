"""Connects to an address with FFmpeg, and says why that failed."""

from __future__ import annotations

import errno
import functools
import os
import re
import socket
import sys
import time
import warnings
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlsplit

import av
from av.container import InputContainer

from yoloscope.errors import InputError, LoginRefused
from yoloscope.results import OUTAGE_SECONDS
from yoloscope.sources.containers import open_input
from yoloscope.system.shell import is_on

if TYPE_CHECKING:
    import ssl

    import httpx2

SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "tcp", "udp")
TIMEOUT_SECONDS = 5
# By default FFmpeg studies 5 s of a stream before it gives the first frame.
QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "3"}

_TLS_SCHEMES = ("rtsps", "https", "rtmps")
_LINUX_AUTHORITIES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem")
_RTSP_PORTS = {"rtsp": 554, "rtsps": 322}
_DIGEST_ALGORITHM = re.compile(r'algorithm\s*=\s*"?([\w-]{1,20})', re.IGNORECASE)
# After these, asking again in another way would only fail again, or count as a second wrong login.
_FINAL_ERRORS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.HTTPNotFoundError, av.ExitError)

# PyAV 19 warns of the TLS options on a plain connection. They are for the https address that it may redirect to.
warnings.filterwarnings("ignore", "The demuxer did not use", module=r"yoloscope\.sources\.")


def connect(source: Any, name: str, *attempts: dict[str, str], **settings: Any) -> InputContainer:
    """Open an address or a readable object with the first set of FFmpeg's options that works."""
    common = {"protocol_whitelist": ",".join([*SCHEMES, "rtp", "srtp", "tls", "crypto", "httpproxy"]), **_tls_options()}
    url = source.removeprefix("crypto+") if isinstance(source, str) else ""
    settings.setdefault("timeout", (TIMEOUT_SECONDS, OUTAGE_SECONDS))  # to open, and to read
    failures = []
    for options in attempts:
        began = time.monotonic()
        try:
            return open_input(source, container_options=common | options, **settings)
        except av.FFmpegError as error:
            # FFmpeg's own message holds the address with its password.
            timed_out = time.monotonic() - began >= TIMEOUT_SECONDS
            failures.append(_explain(error, url, name, timed_out=timed_out))
            if timed_out or isinstance(error, _FINAL_ERRORS):
                break
    raise failures[-1]


def connect_rtsp(url: str, name: str) -> InputContainer:
    """TCP loses no packets, so it comes first. Cameras that lack it refuse it in many ways."""
    wanted = os.environ.get("YOLOSCOPE_RTSP_TRANSPORT", "").lower()
    if wanted not in ("", "tcp", "udp"):
        raise InputError(f"YOLOSCOPE_RTSP_TRANSPORT is {wanted!r}.", "Set it to tcp or udp.")
    transports = {"tcp": "tcp", "udp": "udp+udp_multicast"}
    # Over UDP the pictures of an rtsps camera would travel in the clear.
    chosen = [wanted] if wanted else ["tcp"] if url.startswith("rtsps") else ["tcp", "udp"]
    options = QUICK_START | {"allowed_media_types": "video"}
    return connect(url, name, *(options | {"rtsp_transport": transports[key]} for key in chosen))


def connect_file(url: str, name: str) -> InputContainer:
    # A server hangs up on a reader that pauses, and PyAV's own timeout does not cover a seek.
    return connect(url, name, {"reconnect": "1", "rw_timeout": str(round(TIMEOUT_SECONDS * 1e6))})


def http_client() -> httpx2.Client:
    """Make a client with the certificate check and timeout of a stream, for what FFmpeg cannot fetch."""
    import httpx2

    return httpx2.Client(verify=_tls_context(), follow_redirects=True, timeout=TIMEOUT_SECONDS)


def _verifies_tls() -> bool:
    return is_on("YOLOSCOPE_TLS_VERIFY", default=True)


def _authorities_file() -> str | None:
    """PyAV's Linux wheels know only Red Hat's list of certificate authorities."""
    lists = (os.environ.get("SSL_CERT_FILE", ""), *(_LINUX_AUTHORITIES if sys.platform == "linux" else ()))
    return next(filter(os.path.isfile, lists), None)


def _tls_options() -> dict[str, str]:
    """FFmpeg 9 checks certificates by default, and 8 does not."""
    if not _verifies_tls():
        return {"tls_verify": "0"}
    found = _authorities_file()
    return {"tls_verify": "1"} | ({"ca_file": found} if found else {})


def _tls_context() -> ssl.SSLContext:
    return _make_tls_context(_authorities_file(), verifies=_verifies_tls())


@functools.cache
def _make_tls_context(authorities: str | None, *, verifies: bool) -> ssl.SSLContext:
    import ssl

    import httpx2

    if verifies and authorities:
        return ssl.create_default_context(cafile=authorities)
    return httpx2.create_ssl_context(verify=verifies)


def reason_of(error: av.FFmpegError) -> str:
    return f"no data for {OUTAGE_SECONDS:g} s" if isinstance(error, av.ExitError) else str(error.strerror)


def wrong_login(name: str) -> LoginRefused:
    return LoginRefused(
        f"{name} refuses the user name or password.",
        "Check both. Within an address they go before the host, as user:password@host, with characters such as / ? # "
        "written as %2F %3F %23.",
    )


def wrong_path(name: str) -> InputError:
    return InputError(f"{name} answers, but has no stream at that path.", "Look the path up in the camera's manual.")


def untrusted(name: str, cause: str) -> InputError:
    return InputError(
        f"Cannot reach {name}: {cause}.",
        "Check the address. For a camera that signs its own certificate, set YOLOSCOPE_TLS_VERIFY=0.",
    )


def unreachable(name: str, reason: str) -> InputError:
    return InputError(f"Cannot reach {name}: {reason}.", "Check the address, the network, and that the camera is on.")


def _explain(error: av.FFmpegError, url: str, name: str, *, timed_out: bool) -> InputError:
    if isinstance(error, av.HTTPUnauthorizedError):
        return _explain_refused_login(url, name)
    if isinstance(error, av.HTTPForbiddenError):
        return wrong_login(name)
    if isinstance(error, av.HTTPNotFoundError):
        return wrong_path(name)
    if timed_out:
        return unreachable(name, f"no answer in {TIMEOUT_SECONDS} s")
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return InputError(f"{name} does not send video.", "Give the address of the stream itself, not of a web page.")
    if error.errno == errno.EIO and url.startswith(_TLS_SCHEMES):
        return untrusted(name, "its host is unknown, or its certificate is not trusted")
    return unreachable(name, str(error.strerror))


def _explain_refused_login(url: str, name: str) -> LoginRefused:
    """Tell a wrong password from a digest that FFmpeg cannot answer. It knows only MD5, and takes the last offer."""
    digests = [challenge for challenge in _login_challenges(url) if challenge.lower().startswith("digest")]
    algorithms = _DIGEST_ALGORITHM.findall(digests[-1]) if digests else []
    if not algorithms or algorithms[-1].upper().startswith("MD5"):
        return wrong_login(name)
    return LoginRefused(
        f"{name} asks for a login by {algorithms[-1].upper()} digest, which is not supported.",
        "The password may be right. In the camera's security settings, set the digest algorithm to MD5 alone.",
    )


def _login_challenges(url: str) -> list[str]:
    """Ask a camera for its ways to log in, which FFmpeg does not report. The request holds no login to be wrong."""
    from http.client import HTTPException

    import httpx2

    try:
        address = urlsplit(url)
        if not address.username:
            return []
        # The query may hold the password too.
        anonymous = address._replace(netloc=address.netloc.rpartition("@")[2], query="", fragment="")
        if address.scheme in _RTSP_PORTS:
            return _rtsp_challenges(anonymous)
        with http_client() as client, client.stream("GET", anonymous.geturl()) as response:
            return response.headers.get_list("WWW-Authenticate")
    except (OSError, ValueError, HTTPException, httpx2.HTTPError, httpx2.InvalidURL):
        return []


def _rtsp_challenges(address: SplitResult) -> list[str]:
    from http.client import parse_headers

    link = socket.create_connection((address.hostname, address.port or _RTSP_PORTS[address.scheme]), TIMEOUT_SECONDS)
    if address.scheme == "rtsps":
        link = _tls_context().wrap_socket(link, server_hostname=address.hostname)
    with link, link.makefile("rb") as answer:
        link.sendall(f"DESCRIBE {address.geturl()} RTSP/1.0\r\nCSeq: 1\r\n\r\n".encode())
        answer.readline(1024)  # The status line.
        return parse_headers(answer).get_all("WWW-Authenticate", [])
