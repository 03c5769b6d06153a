"""Posts alerts to one address."""

from functools import cached_property
from http import HTTPStatus

import httpx2

from yoloscope import __version__
from yoloscope.service.sinks.delivery import NotDelivered
from yoloscope.service.sinks.event_log import LoggedEvent

_TIMEOUT = httpx2.Timeout(30, connect=10)
_TAKEN_AND_REDIRECTED = HTTPStatus.FOUND, HTTPStatus.SEE_OTHER
"""Google Apps Script, for one, runs the POST and then points to its answer."""
_BUSY = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS


class Webhook:
    """A `Receiver`. Its address may be a secret from end to end, so its failures never quote a library's error."""

    is_ready = True

    def __init__(self, url: str, box: str, base_url: str) -> None:
        self._url, self._box, self._base_url = url, box, base_url

    @cached_property
    def _client(self) -> httpx2.Client:
        return httpx2.Client(headers={"User-Agent": f"yoloscope/{__version__}"}, timeout=_TIMEOUT)

    def send(self, event: LoggedEvent) -> None:
        try:
            with self._client.stream("POST", self._url, json=event.message(self._box, self._base_url)) as reply:
                status = reply.status_code
        except httpx2.ReadTimeout:
            raise NotDelivered("does not answer in time", "failed") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            cause = "has a certificate that is not trusted" if "CERTIFICATE" in str(error) else "cannot be reached"
            raise NotDelivered(cause, "down") from None
        if not reply.is_success and status not in _TAKEN_AND_REDIRECTED:
            may_pass = reply.is_server_error or status in _BUSY
            raise NotDelivered(f"answers with status {status}", "failed" if may_pass else "refused")
