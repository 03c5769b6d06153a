"""The bytes behind an HTTP address, fetched by FFmpeg with the login, certificate check and timeouts of a stream."""

import errno
import re
from collections.abc import Generator
from contextlib import closing

import av

from yoloscope.errors import InputError, LoginRefused
from yoloscope.sources.address import split_secrets
from yoloscope.sources.containers import packets_of
from yoloscope.sources.network.connection import connect, reason_of, unreachable

MAX_BYTES = 256 * 1024 * 1024
_HEAD_BYTES = 512
_LOGIN_BEFORE_HOST = re.compile(r"[^/]*//[^/?#]*@")


class Download:
    """Readable as a file, which also lets its start be looked at before a demuxer takes it. `read` never raises."""

    def __init__(self, url: str, name: str, options: dict[str, str] | None = None) -> None:
        raw = {"probesize": "32", "raw_packet_size": "65536"}
        self._has_password_in_query = False
        if not _LOGIN_BEFORE_HOST.match(url):
            self._has_password_in_query = any(part.secret == "password" for part in split_secrets(url))
            # With no scheme set, FFmpeg repeats a refused request, although it has no login to add to it.
            raw["auth_type"] = "basic"
        self._container = connect(url, name, raw | (options or {}), format="data")
        self._name = name
        self.size = self._container.size if _is_real(self._container.size) else None
        """As the server states it."""
        self.ahead = bytearray()
        """What has been fetched and not yet read."""
        self.has_ended = False
        self.fault: str | None = None
        """Why it ended, if that was early."""
        self._chunks = self._receive()

    def _receive(self) -> Generator[bytes]:
        try:
            with closing(packets_of(self._container)) as packets:
                yield from map(bytes, packets)
        except av.FFmpegError as error:
            # FFmpeg takes the plain end of an answer without a stated length for an error.
            self.fault = None if error.errno == errno.EIO and self.size is None else reason_of(error)

    def fetch(self) -> bool:
        """Wait for more, and add it to `ahead`. False at the end."""
        chunk = next(self._chunks, b"")
        self.ahead += chunk
        self.has_ended = not chunk
        return bool(chunk)

    def head(self) -> bytes:
        """Look at the first bytes, which tell what is served."""
        head = self._peek(_HEAD_BYTES)
        if self._has_password_in_query and head.lstrip().startswith((b"[", b"{")):
            # Reolink's cameras refuse a login with status 200 and an error in JSON.
            raise LoginRefused(
                f"{self._name} answers with a message instead of a picture, as for a wrong password.",
                "Check the user name and password in the address, with characters such as & # written as %26 %23.",
            )
        return head

    def _peek(self, count: int) -> bytes:
        while len(self.ahead) < count and self.fetch():
            pass
        return bytes(self.ahead[:count])

    def read(self, count: int) -> bytes:
        if not self.ahead:
            self.fetch()
        data = bytes(self.ahead[:count])
        del self.ahead[:count]
        return data

    def whole(self) -> bytes:
        if (self.size or 0) > MAX_BYTES:
            raise too_long(self._name)
        data = self._peek(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise too_long(self._name)
        if self.fault:
            raise unreachable(self._name, self.fault)
        return data

    def close(self) -> None:
        self._chunks.close()
        self._container.close()


def too_long(name: str) -> InputError:
    return InputError(f"{name} sends more than {MAX_BYTES >> 20} MB at once.", "Download it, and name the file.")


def _is_real(size: int | None) -> bool:
    """Some cameras give an endless answer a length such as 2147483647 or 9999999999."""
    if not size or size < 999_999_999:
        return bool(size)
    return not any(near.bit_count() == 1 or len(str(near).rstrip("0")) == 1 for near in (size, size + 1))
