"""Keeps a queue running for each receiver that the config names."""

from collections import Counter
from functools import partial
from typing import NamedTuple

from yoloscope.service.mqtt_messages import mqtt_announcements, mqtt_states
from yoloscope.service.sinks.alerts import AlertRule
from yoloscope.service.sinks.delivery import DeliveryQueue, Receiver, forget_other_places, move_places
from yoloscope.service.sinks.event_log import EventLog
from yoloscope.service.sinks.mqtt import MqttPublisher
from yoloscope.service.sinks.notification import Notification
from yoloscope.service.sinks.webhook import Webhook
from yoloscope.service.state import ServiceState


class Destination(NamedTuple):
    """One place to which a rule's alerts go."""

    name: str
    """For messages. It holds no more of the address than its scheme."""
    address: str
    receiver: Receiver


def receivers_of(rule: AlertRule, state: ServiceState) -> dict[str, Destination]:
    """Give a rule's destinations, by the keys under which their queues save their places."""
    destinations = {}
    if rule.webhook:
        webhook = Webhook(rule.webhook, state.config.box, state.server.url)
        destinations[f"webhook {rule.key}"] = Destination(f"webhook of the alert {rule.key}", rule.webhook, webhook)
    schemes: Counter[str] = Counter()
    for address in rule.notify:
        scheme = address.partition("://")[0].lower()
        schemes[scheme] += 1
        kind = f"{scheme}:// receiver" if schemes[scheme] == 1 else f"{scheme}:// receiver {schemes[scheme]}"
        notification = Notification(address, state.config.box, state.store.read_picture)
        destinations[f"{kind} {rule.key}"] = Destination(f"{kind} of the alert {rule.key}", address, notification)
    return destinations


class Deliveries:
    """A queue whose receiver has not changed is left running."""

    def __init__(self, state: ServiceState, events: EventLog) -> None:
        self._state, self._events = state, events
        self._queues: dict[tuple[str, ...], DeliveryQueue] = {}
        """Those of alerts, by their keys and all that their receivers were made of."""
        self._mqtt_settings: object = None

    def follow(self) -> None:
        """Start and stop queues, so that they match the state's config and cameras."""
        self._follow_alerts()
        self._follow_broker()

    def _follow_alerts(self) -> None:
        state = self._state
        wanted = {
            (key, destination.address, state.config.box, state.server.url): (key, destination, alert.rule)
            for alert in state.config.alerts
            for key, destination in receivers_of(alert.rule, state).items()
        }
        before, now = {settings[:2] for settings in self._queues}, {settings[:2] for settings in wanted}
        for settings in self._queues.keys() - wanted.keys():
            self._queues.pop(settings).close()
        # A key changes when its alert is renamed, or an earlier namesake is removed. What waits stays with the address.
        old_keys = {address: key for key, address in sorted(before - now)}
        move_places(state.database, {key: old_keys[address] for key, address in now - before if address in old_keys})
        forget_other_places(state.database, {"mqtt", *(key for key, _, _ in wanted.values())})
        for settings, (key, destination, rule) in wanted.items():
            if settings not in self._queues:
                self._queues[settings] = self._queue(destination.name, key, destination.receiver, rule.key)
        state.webhooks = list(self._queues.values())

    def _follow_broker(self) -> None:
        state, config = self._state, self._state.config
        settings = config.broker, config.box, state.server.url
        if settings != self._mqtt_settings:
            self._close_mqtt()
            self._mqtt_settings = settings
        announcements = mqtt_announcements(config, state.cameras)
        if state.mqtt:
            state.mqtt.announce(announcements)
        elif config.broker:
            states = partial(mqtt_states, state)
            mqtt = MqttPublisher(config.broker, config.box, state.server.url, state.database, announcements, states)
            state.mqtt, state.mqtt_queue = mqtt, self._queue("MQTT broker", "mqtt", mqtt)

    def _queue(self, name: str, key: str, receiver: Receiver, rule: str | None = None) -> DeliveryQueue:
        return DeliveryQueue(name, key, receiver, self._state.database, self._events, self._state.clock, rule)

    def _close_mqtt(self) -> None:
        state = self._state
        if state.mqtt and state.mqtt_queue:
            state.mqtt_queue.close()
            state.mqtt.close()
        state.mqtt = state.mqtt_queue = None

    def close(self) -> None:
        self._close_mqtt()
        for queue in self._queues.values():
            queue.close()
