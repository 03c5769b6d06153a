"""Posts alerts to one address, and tries again when that fails."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import httpx2

from yoloscope import __version__
from yoloscope.errors import Notice, Notify

MOST_WAITING = 200
_RETRY_SECONDS = (1, 2, 4, 8, 15, 30)
"""The last one repeats."""
_GIVE_UP_SECONDS = 24 * 3600
_MOST_REFUSALS = 5
_TIMEOUT_SECONDS = 10


@dataclass(eq=False)
class _Delivery:
    body: dict[str, Any]
    made_at: float
    refusals: int = 0


class Webhook:
    """Its address may be a secret from end to end, so messages name the alert and never quote a library's error."""

    def __init__(self, url: str, alert_name: str, notify: Notify) -> None:
        self.problem: str | None = None
        self.delivered = self.dropped = 0
        self._url, self._name, self._notify = url, alert_name, notify
        self._client: httpx2.Client | None = None
        self._waiting: deque[_Delivery] = deque()
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="webhook", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def send(self, body: dict[str, Any]) -> None:
        """Returns at once. When the queue is full, the oldest gives way."""
        with self._changed:
            if len(self._waiting) >= MOST_WAITING:
                self._waiting.popleft()
                self.dropped += 1
            self._waiting.append(_Delivery(body, time.monotonic()))
            self._changed.notify()

    def _work(self) -> None:
        failures = 0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing.is_set())
                if not self._waiting:
                    return
                delivery = self._waiting[0]
            failure = self._try(delivery)
            if failure and not self.problem:
                self.problem = f'The webhook of the alert "{self._name}" {failure}. It is tried again.'
                self._notify(Notice(self.problem, "warning"))
            elif self.problem and not failure:
                self.problem = None
                self._notify(Notice(f'The webhook of the alert "{self._name}" works again.'))
            failures = failures + 1 if failure else 0
            if failure and self._closing.wait(_RETRY_SECONDS[min(failures, len(_RETRY_SECONDS)) - 1]):
                return

    def _try(self, delivery: _Delivery) -> str | None:
        """What went wrong, if anything did."""
        status, failure = self._post(delivery.body)
        delivery.refusals += failure is not None and 0 < status < 500 and status not in (408, 429)
        is_hopeless = delivery.refusals >= _MOST_REFUSALS or time.monotonic() - delivery.made_at > _GIVE_UP_SECONDS
        with self._changed:
            self.delivered += not failure
            if delivery in self._waiting and (status or is_hopeless):
                self._waiting.remove(delivery)
                if failure and is_hopeless:
                    self.dropped += 1
                elif failure:  # The server is there, and may take the others.
                    self._waiting.append(delivery)
        return failure

    def _post(self, body: dict[str, Any]) -> tuple[int, str | None]:
        """The status, or 0 without an answer, and what went wrong."""
        headers = {"User-Agent": f"yoloscope/{__version__}"}
        try:
            self._client = self._client or httpx2.Client(headers=headers, timeout=_TIMEOUT_SECONDS)
            with self._client.stream("POST", self._url, json=body) as reply:
                return reply.status_code, None if reply.is_success else f"answers with status {reply.status_code}"
        except httpx2.TimeoutException:
            return 0, "does not answer in time"
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            return 0, "has a certificate that is not trusted" if "CERTIFICATE" in str(error) else "cannot be reached"

    def close(self) -> None:
        """What waits gets a moment to leave."""
        self._closing.set()
        with self._changed:
            self._changed.notify()
        self._thread.join(1)
        if self._waiting:
            self._notify(Notice(f'{self.waiting} of the alerts "{self._name}" never reached the webhook.', "warning"))
