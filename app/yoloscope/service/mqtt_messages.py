"""The messages that the broker retains: the box's state, and what tells Home Assistant of it."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from yoloscope import __version__
from yoloscope.regions import Line, Region
from yoloscope.service.cameras import Camera
from yoloscope.service.config import ServiceConfig
from yoloscope.service.sinks.mqtt import topic
from yoloscope.service.state import ServiceState
from yoloscope.sinks.records.counts import sides_of


def mqtt_states(state: ServiceState) -> dict[str, str]:
    """The present payloads, by topic."""
    box = state.config.box
    payloads = {topic(box, "problems"): json.dumps(state.problems(), ensure_ascii=False)}
    for name, camera in state.cameras.items():
        payloads[topic(box, name, "status")] = camera.status
        payloads[topic(box, name, "problems")] = json.dumps(camera.problems(), ensure_ascii=False)
        payloads[topic(box, name, "counts")] = json.dumps(camera.log.counts(), ensure_ascii=False)
    return payloads


def mqtt_announcements(config: ServiceConfig, cameras: Mapping[str, Camera]) -> dict[str, str]:
    """The payloads that tell Home Assistant of the cameras, by topic."""
    prefix = config.broker.discovery_prefix if config.broker else None
    payloads: dict[str, str] = {}
    if prefix:
        for name, camera in cameras.items():
            payloads.update(_discovery(prefix, config.box, name, camera.log.regions))
    return payloads


def _discovery(prefix: str, box: str, camera: str, regions: Sequence[Region]) -> Iterator[tuple[str, str]]:
    """Topics and payloads: a device for the camera, with its status and a sensor for each count."""
    device = {
        "identifiers": [f"yoloscope_{_id(box, camera)}"],
        "name": f"{box} {camera}",
        "model": "yoloscope",
        "sw_version": __version__,
    }
    status, counts = topic(box, camera, "status"), topic(box, camera, "counts")
    box_is_up = {"topic": topic(box, "status")}
    camera_is_up = {"topic": status, "payload_available": "ok", "payload_not_available": "lost"}

    def entity(kind: str, *names: str, **config: Any) -> tuple[str, str]:
        unique_id = f"yoloscope_{_id(box, camera, *names)}"
        config = {"name": " ".join(names), "unique_id": unique_id, "availability": [box_is_up], **config}
        return f"{prefix}/{kind}/{unique_id}/config", json.dumps(config | {"device": device}, ensure_ascii=False)

    def value(region: Region, key: str) -> dict[str, str]:
        path = "".join(f"[{json.dumps(name, ensure_ascii=False)}]" for name in (region.name, key))
        return {"state_topic": counts, "value_template": f"{{{{ value_json{path} }}}}"}

    on_off = {"payload_on": "ok", "payload_off": "lost"}
    yield entity("binary_sensor", "status", state_topic=status, device_class="connectivity", **on_off)
    problems = topic(box, camera, "problems")
    has_problems = "{{ 'ON' if value_json else 'OFF' }}"
    yield entity("binary_sensor", "problem", state_topic=problems, device_class="problem", value_template=has_problems)
    for region in regions:
        for side in sides_of(region):
            yield entity("sensor", region.name, side, state_class="total_increasing", **value(region, side))
        if not isinstance(region, Line):
            both = {"availability": [box_is_up, camera_is_up], "availability_mode": "all"}
            yield entity(
                "sensor", region.name, "occupancy", state_class="measurement", **both, **value(region, "inside")
            )


def _id(*names: str) -> str:
    """Home Assistant allows few characters. The hash tells apart names that are alike without the others."""
    words = re.sub(r"[^a-z0-9]+", "_", " ".join(names).lower()).strip("_")[:60]
    return f"{words}_{hashlib.sha256(json.dumps(names).encode()).hexdigest()[:8]}".lstrip("_")
