"""Connects to an address with FFmpeg, and says why that failed."""

import errno
import os
import sys
import time
import warnings
from typing import Any

import av
from av.container import InputContainer

from yoloscope.errors import InputError, LoginRefused
from yoloscope.sources.containers import open_input
from yoloscope.system.shell import is_on

SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "tcp", "udp")
TIMEOUT_SECONDS = 5
# By default FFmpeg studies 5 s of a stream before it gives the first frame.
QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "3"}

_TLS_SCHEMES = ("rtsps", "https", "rtmps")
_LINUX_AUTHORITIES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem")
# After these, asking again in another way would only fail again, or count as a second wrong login.
_FINAL_ERRORS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.HTTPNotFoundError, av.ExitError)

# PyAV 19 warns of the TLS options on a plain connection. They are for the https address that it may redirect to.
warnings.filterwarnings("ignore", "The demuxer did not use", module=r"yoloscope\.sources\.")


def connect(source: Any, name: str, *attempts: dict[str, str], **settings: Any) -> InputContainer:
    """Open an address or a readable object with the first set of FFmpeg's options that works."""
    common = {"protocol_whitelist": ",".join([*SCHEMES, "rtp", "srtp", "tls", "crypto", "httpproxy"]), **_tls_options()}
    is_tls = isinstance(source, str) and source.removeprefix("crypto+").startswith(_TLS_SCHEMES)
    failures = []
    for options in attempts:
        began = time.monotonic()
        try:
            return open_input(source, container_options=common | options, **{"timeout": TIMEOUT_SECONDS, **settings})
        except av.FFmpegError as error:
            # FFmpeg's own message holds the address with its password.
            timed_out = time.monotonic() - began >= TIMEOUT_SECONDS
            failures.append(_explain(error, name, timed_out=timed_out, is_tls=is_tls))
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


def verifies_tls() -> bool:
    return is_on("YOLOSCOPE_TLS_VERIFY", default=True)


def authorities_file() -> str | None:
    """PyAV's Linux wheels know only Red Hat's list of certificate authorities."""
    lists = (os.environ.get("SSL_CERT_FILE", ""), *(_LINUX_AUTHORITIES if sys.platform == "linux" else ()))
    return next(filter(os.path.isfile, lists), None)


def _tls_options() -> dict[str, str]:
    """FFmpeg 9 checks certificates by default, and 8 does not."""
    if not verifies_tls():
        return {"tls_verify": "0"}
    found = authorities_file()
    return {"tls_verify": "1"} | ({"ca_file": found} if found else {})


def reason_of(error: av.FFmpegError) -> str:
    return f"no data for {TIMEOUT_SECONDS} s" if isinstance(error, av.ExitError) else str(error.strerror)


def wrong_login(name: str) -> LoginRefused:
    return LoginRefused(
        f"{name} refuses the user name or password.",
        "Give them as scheme://user:password@host/path, with characters such as / ? # written as %2F %3F %23.",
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


def _explain(error: av.FFmpegError, name: str, *, timed_out: bool, is_tls: bool) -> InputError:
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return wrong_login(name)
    if isinstance(error, av.HTTPNotFoundError):
        return wrong_path(name)
    if timed_out:
        return unreachable(name, f"no answer in {TIMEOUT_SECONDS} s")
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return InputError(f"{name} does not send video.", "Give the address of the stream itself, not of a web page.")
    if error.errno == errno.EIO and is_tls:
        return untrusted(name, "its host is unknown, or its certificate is not trusted")
    return unreachable(name, str(error.strerror))
