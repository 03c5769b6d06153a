"""HLS with every playlist, key and segment fetched here, because FFmpeg does not pass its certificate check on."""

import io
import re
from contextlib import closing
from urllib.parse import urljoin

import httpx2
from av.container import InputContainer

from yoloscope.errors import InputError
from yoloscope.sources.network import connection
from yoloscope.sources.network.download import MAX_BYTES, Download, too_long

_REFERENCE = re.compile(r'(?<=URI=")[^"]+|^[^#\s].*?(?=\s*$)', re.MULTILINE)
# FFmpeg waits inside a read for the next segment to be published.
_LONGEST_SEGMENT_SECONDS = 30


def connect_hls(url: str, name: str) -> InputContainer:
    fetcher = _Fetcher(name)
    playlist = _Playlist(fetcher.get(url, {}))
    playlist.name, playlist.client = url, fetcher.client
    options = connection.QUICK_START | {"http_persistent": "0", "http_multiple": "0"}
    try:
        return connection.connect(
            playlist, name, options, format="hls", also="hls", io_open=fetcher.open, timeout=_LONGEST_SEGMENT_SECONDS
        )
    except BaseException:
        playlist.close()
        raise


class _Playlist(io.BytesIO):
    """The container holds on to this, so that the connections end when it is dropped."""

    name: str
    client: httpx2.Client

    def close(self) -> None:
        self.client.close()
        super().close()


class _Fetcher:
    def __init__(self, name: str) -> None:
        self._name = name
        self._has_failed = False
        self.client = connection.http_client()

    def open(self, url: str, flags: int, options: dict[str, str]) -> io.BytesIO:
        """PyAV keeps the first exception until FFmpeg returns, and would print each further one."""
        if self._has_failed:
            return io.BytesIO()
        try:
            return io.BytesIO(self.get(url, options, may_be_gone=True))
        except InputError:
            self._has_failed = True
            raise

    def get(self, url: str, options: dict[str, str], *, may_be_gone: bool = False) -> bytes:
        if url.startswith(("crypto+http:", "crypto+https:")):
            wanted = {key: value for key, value in options.items() if key in ("key", "iv", "offset", "end_offset")}
            with closing(Download(url, self._name, wanted)) as decrypted:
                return decrypted.whole()
        try:
            return self._get(url, options, may_be_gone)
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            # The library's own messages may hold the address.
            if "certificate" in str(error).lower():
                failure = connection.untrusted(self._name, "the certificate of a playlist or segment is not trusted")
            else:
                failure = connection.unreachable(self._name, f"a playlist or segment failed ({type(error).__name__})")
        raise failure

    def _get(self, url: str, options: dict[str, str], may_be_gone: bool) -> bytes:
        start, end = int(options.get("offset", 0)), int(options.get("end_offset", 0))
        headers = {"Range": f"bytes={start}-{end - 1}"} if end else {}
        with closing(self._send(url, headers)) as response:
            if response.status_code == 404 and may_be_gone:
                return b""
            if response.status_code in (401, 403):
                raise connection.wrong_login(self._name)
            if not response.is_success:
                raise connection.unreachable(self._name, f"it answers with status {response.status_code}")
            data = bytearray()
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > MAX_BYTES:
                    raise too_long(self._name)
        if data.startswith(b"#EXTM3U"):
            # FFmpeg does not learn where a playlist was redirected to.
            text = data.decode(errors="replace")
            return _REFERENCE.sub(lambda reference: urljoin(str(response.url), reference[0]), text).encode()
        return bytes(data[start:end] if end and response.status_code == 200 else data)

    def _send(self, url: str, headers: dict[str, str]) -> httpx2.Response:
        """Log in only in the way that the server asks for. A basic login to a digest camera counts as a wrong one."""
        request = self.client.build_request("GET", url, headers=headers)
        response = self.client.send(request, stream=True, auth=httpx2.Auth())
        if response.status_code != 401 or not request.url.userinfo:
            return response
        response.close()
        is_digest = "digest" in response.headers.get("WWW-Authenticate", "").lower()
        scheme = httpx2.DigestAuth if is_digest else httpx2.BasicAuth
        return self.client.send(request, stream=True, auth=scheme(request.url.username, request.url.password))
