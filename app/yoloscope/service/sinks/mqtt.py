"""Publishes a box's status, counts and events to an MQTT broker."""

import json
import sqlite3
import ssl
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from yoloscope.errors import Notice, Notify
from yoloscope.service.sinks.camera_log import CameraLog
from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.event_log import EventLog
from yoloscope.service.sinks.mqtt_topics import discovery, topic

_KEEPALIVE_SECONDS = 15
_BATCH = 50
_WAKE_SECONDS = 0.25
_SETTLING_SECONDS = 2.0
"""After a broker's return, its other clients get this long to subscribe again before the missed events come."""


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None
    discovery_prefix: str | None = "homeassistant"


class MqttPublisher:
    """Follows the event log on a thread of its own, and saves how far the broker has acknowledged it.

    So a broker that is down holds up nothing and costs no memory, and a restart loses nothing.
    """

    def __init__(
        self,
        broker: Broker,
        box: str,
        cameras: Sequence[CameraLog],
        database: Database,
        log: EventLog,
        base_url: str,
        notify: Notify,
    ) -> None:
        self.problem: str | None = None
        self._broker, self._box, self._cameras, self._base_url = broker, box, cameras, base_url
        self._database, self._log, self._notify = database, log, notify
        sent = database.state("mqtt_sent")
        self._sent_id = min(sent, log.last_id) if isinstance(sent, int) else log.last_id
        database.set_state("mqtt_sent", self._sent_id)
        self._announced: list[str] = json.loads(str(database.state("mqtt_retained") or "[]"))
        self._unconfirmed: deque[tuple[int, int]] = deque()
        """The events that are under way: each one's message id, and its own."""
        self._confirmed: set[int] = set()
        self._retained: dict[str, str] = {}
        self._is_fresh = False
        self._events_from = 0.0
        self._wake, self._closing = threading.Event(), threading.Event()
        database.on_commit = self._wake.set
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"yoloscope{database.state('id')}")
        client.username_pw_set(broker.username, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.will_set(topic(box, "status"), "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.on_connect = lambda client, data, flags, reason, properties: self._connected(reason)
        client.on_connect_fail = lambda client, data: self._report(_cause_of(sys.exception()))
        client.on_disconnect = lambda *arguments: None if self.problem else self._report("has closed the connection")
        client.on_publish = lambda client, data, message_id, reason, properties: self._published(message_id)
        client.connect_async(broker.host, broker.port, _KEEPALIVE_SECONDS)
        client.loop_start()
        self._thread = threading.Thread(target=self._work, name="mqtt", daemon=True)
        self._thread.start()

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected()

    def _connected(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._report(f"refuses this box ({str(reason).lower()})")
            return
        if self.problem:
            self.problem, self._events_from = None, time.monotonic() + _SETTLING_SECONDS
            self._notify(Notice("The MQTT broker is connected."))
        self._is_fresh = True
        self._wake.set()

    def _report(self, cause: str) -> None:
        problem = f"The MQTT broker {cause}. It gets the missed events when it is back."
        if problem != self.problem and not self._closing.is_set():
            self.problem = problem
            self._notify(Notice(problem, "warning"))

    def _published(self, message_id: int) -> None:
        self._confirmed.add(message_id)
        self._wake.set()

    def _work(self) -> None:
        while not self._closing.is_set():
            self._wake.wait(_WAKE_SECONDS)
            self._wake.clear()
            self._publish()

    def _publish(self) -> None:
        if not self.is_connected:
            return
        if self._is_fresh:
            self._is_fresh = False
            self._announce()
        for camera in self._cameras:
            self._retain(topic(self._box, camera.name, "status"), camera.status)
            self._retain(topic(self._box, camera.name, "counts"), json.dumps(camera.counts(), ensure_ascii=False))
        with suppress(sqlite3.Error):  # The database reports its own trouble.
            self._publish_events()

    def _announce(self) -> None:
        """On each connection, since the broker may have forgotten. What an earlier config announced is withdrawn."""
        self._retained.clear()
        prefix = self._broker.discovery_prefix
        for camera in self._cameras if prefix else ():
            for name, payload in discovery(prefix or "", self._box, camera.name, camera.regions):
                self._retain(name, payload)
        states = [topic(self._box, camera.name, kind) for camera in self._cameras for kind in ("status", "counts")]
        announced = [*self._retained, *states]
        for name in set(self._announced) - set(announced):
            self._client.publish(name, b"", retain=True)
        self._announced = announced
        self._database.set_state("mqtt_retained", json.dumps(announced))
        self._retain(topic(self._box, "status"), "online")

    def _retain(self, name: str, payload: str) -> MQTTMessageInfo | None:
        """Unacknowledged, so that no stale value is ever sent again: a new connection gets the current ones."""
        if self._retained.get(name) == payload:
            return None
        self._retained[name] = payload
        return self._client.publish(name, payload, retain=True)

    def _publish_events(self) -> None:
        """One batch at a time. After a break in the connection, the client itself sends the rest of it again."""
        sent_id = self._sent_id
        while self._unconfirmed and self._unconfirmed[0][0] in self._confirmed:
            self._sent_id = self._unconfirmed.popleft()[1]
        if self._sent_id != sent_id:
            self._database.set_state("mqtt_sent", self._sent_id)
        if self._unconfirmed:
            return
        self._confirmed.clear()
        if self._sent_id >= self._log.last_id or time.monotonic() < self._events_from:
            return
        for event in self._log.after(self._sent_id, _BATCH):
            payload = json.dumps(event.message(self._box, self._base_url), ensure_ascii=False)
            message = self._client.publish(topic(self._box, event.camera, "events"), payload, qos=1)
            self._unconfirmed.append((message.mid, event.id))

    def close(self) -> None:
        """The last events get a moment to leave. Those that do not are sent at the next start."""
        self._closing.set()
        self._wake.set()
        self._thread.join()
        self._database.commit()
        deadline, self._events_from = time.monotonic() + 2, 0.0
        self._publish()
        while self.is_connected and self._sent_id < self._log.last_id and time.monotonic() < deadline:
            time.sleep(0.02)
            self._publish()
        if self.is_connected and (goodbye := self._retain(topic(self._box, "status"), "offline")):
            with suppress(RuntimeError, ValueError):
                goodbye.wait_for_publish(1)
        self._client.disconnect()  # Its thread then ends by itself. Waiting for it could take a whole timeout.


def _cause_of(error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({error.verify_message}; name its issuer's with `ca`)"
    return "does not speak TLS on that port" if isinstance(error, ssl.SSLError) else "cannot be reached"
