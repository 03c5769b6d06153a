"""Publishes a box's status, counts and events to an MQTT broker."""

import json
import ssl
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.delivery import NotDelivered
from yoloscope.service.sinks.event_log import LoggedEvent
from yoloscope.service.sinks.worker import Worker

_KEEPALIVE_SECONDS = 15
_ACKNOWLEDGE_SECONDS = 10.0
_SETTLING_SECONDS = 2.0
"""After a broker's return, its other clients get this long to subscribe again before the missed events come."""


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = field(default=None, compare=False)
    discovery_prefix: str | None = "homeassistant"
    tls_settings: object = None
    """What `tls` was made of, by which two brokers are compared."""


def topic(*names: str) -> str:
    """Each name stays one level: what would split it, match others or be refused is escaped as in a URL."""
    levels = ("".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in name) for name in names)
    return "/".join(("yoloscope", *levels))


class MqttPublisher(Worker):
    """Keeps the connection and the retained messages up to date, and is the `Receiver` of the events."""

    def __init__(
        self,
        broker: Broker,
        box: str,
        base_url: str,
        database: Database,
        announcements: Mapping[str, str],
        states: Callable[[], Mapping[str, str]],
    ) -> None:
        """`announcements` and what `states` gives are payloads by topic, to be retained."""
        super().__init__("MQTT connection", 0.25)
        self._box, self._base_url, self._database = box, base_url, database
        self._announcements, self._states = announcements, states
        self._retained: dict[str, str] = {}
        self._is_announced = False
        self._events_from = 0.0
        self._unacknowledged: tuple[int, int] | None = None
        """The id of the event that is under way, and that of its message."""
        self._acknowledged: set[int] = set()
        self._news = threading.Condition()
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"yoloscope{database.state('id', '')}")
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
        self.start()

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected()

    @property
    def is_ready(self) -> bool:
        return self.is_connected and time.monotonic() >= self._events_from

    def announce(self, announcements: Mapping[str, str]) -> None:
        """Publish these from now on, and withdraw the topics of cameras and regions that have gone."""
        self._announcements, self._is_announced = announcements, False

    def _connected(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._report(f"refuses this box ({str(reason).lower()})")
            return
        if self.problem:
            self.problem, self._events_from = None, time.monotonic() + _SETTLING_SECONDS
        self._is_announced = False
        self.wake()

    def _report(self, cause: str) -> None:
        if not self._closing.is_set():
            self.problem = f"The MQTT broker {cause}. It gets the missed events when it is back."

    def _published(self, message_id: int) -> None:
        with self._news:
            self._acknowledged.add(message_id)
            self._news.notify()

    def step(self) -> None:
        if not self.is_connected:
            return
        was_announced, self._is_announced = self._is_announced, True
        states = self._states()
        if not was_announced:
            self._announce([*self._announcements, *states])
        for name, payload in states.items():
            self._retain(name, payload)

    def _announce(self, topics: list[str]) -> None:
        """On each connection, since the broker may have forgotten. What an earlier config announced is withdrawn."""
        self._retained.clear()
        for name, payload in self._announcements.items():
            self._retain(name, payload)
        for name in set(json.loads(self._database.state("mqtt_retained", "[]"))) - set(topics):
            self._client.publish(name, b"", retain=True)
        self._database.set_state("mqtt_retained", json.dumps(topics))
        self._retain(topic(self._box, "status"), "online")

    def _retain(self, name: str, payload: str) -> MQTTMessageInfo | None:
        """Publish it if it has changed, unacknowledged, so that no stale value is ever sent again."""
        if self._retained.get(name) == payload:
            return None
        self._retained[name] = payload
        return self._client.publish(name, payload, retain=True)

    def send(self, event: LoggedEvent) -> None:
        """Publish an event once. After a break in the connection, the client itself sends it again."""
        if self._unacknowledged is None or self._unacknowledged[0] != event.id:
            payload = json.dumps(event.message(self._box, self._base_url), ensure_ascii=False)
            with self._news:
                self._acknowledged.clear()
            message = self._client.publish(topic(self._box, event.camera, "events"), payload, qos=1)
            self._unacknowledged = event.id, message.mid
        message_id = self._unacknowledged[1]
        with self._news:
            if not self._news.wait_for(lambda: message_id in self._acknowledged, _ACKNOWLEDGE_SECONDS):
                raise NotDelivered("does not confirm events", "down")

    def close(self) -> None:
        self.stop()
        self.step()
        goodbye = self._retain(topic(self._box, "status"), "offline") if self.is_connected else None
        if goodbye:
            with suppress(RuntimeError, ValueError):
                goodbye.wait_for_publish(1)
        self._client.disconnect()  # Its thread then ends by itself. Waiting for it could take a whole timeout.


def _cause_of(error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({error.verify_message}; name its issuer's with `ca`)"
    return "does not speak TLS on that port" if isinstance(error, ssl.SSLError) else "cannot be reached"
