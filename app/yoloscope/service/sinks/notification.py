"""Sends alerts to a phone or a mailbox, through Apprise."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from yoloscope.service.sinks.delivery import NotDelivered
from yoloscope.service.sinks.event_log import LoggedEvent

if TYPE_CHECKING:
    from apprise import Apprise

_TRIES_WITH_PICTURE = 5
"""After so many failures in a row, the text is also tried alone."""


def is_notify_address(address: str) -> bool:
    """Whether Apprise can send to it. Nothing is sent."""
    return len(_apprise_for(address)) == 1


def _apprise_for(address: str) -> Apprise:
    import apprise

    logging.getLogger("apprise").propagate = False  # Its records quote addresses and answers.
    asset = apprise.AppriseAsset(app_id="yoloscope", app_desc="yoloscope", image_url_mask="", image_url_logo="")
    sender = apprise.Apprise(asset=asset)
    sender.add([address])
    return sender


class Notification:
    """A `Receiver`. Its address may be a secret from end to end, so its failures never quote Apprise."""

    is_ready = True

    def __init__(self, address: str, box: str, read_picture: Callable[[str], bytes | None]) -> None:
        """`read_picture` gives the JPEG file of a name in the data folder."""
        self._sender, self._box, self._read_picture = _apprise_for(address), box, read_picture
        self._failures = 0

    def send(self, event: LoggedEvent) -> str | None:
        picture = self._read_picture(event.thumbnail) if event.thumbnail else None
        if self._notify(event, picture):
            self._failures = 0
            return None
        self._failures += 1
        # An ntfy server takes no files unless it is set up for them.
        if picture and self._failures > _TRIES_WITH_PICTURE and self._notify(event, None):
            return "took an alert only without its picture. Let it take attachments"
        raise NotDelivered("cannot be reached, or refuses the message", "failed")

    def _notify(self, event: LoggedEvent, picture: bytes | None) -> bool:
        from apprise.attachment.memory import AttachMemory

        attachment = AttachMemory(picture, "alert.jpg", "image/jpeg") if picture else None
        body = f"{event.text}\n{self._box}, {event.local_time:%Y-%m-%d %H:%M:%S}"
        return bool(self._sender.notify(body, event.alert or "", body_format="text", attach=attachment))
