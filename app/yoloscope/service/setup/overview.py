"""What the page is told of the set-up. It has no address and no secret."""

from typing import Any

import msgspec

from yoloscope.regions import Line, Shape
from yoloscope.service.cameras import Camera
from yoloscope.service.setup.edits import as_list, drawing_size
from yoloscope.service.state import ServiceState
from yoloscope.service_tables import AlertTable
from yoloscope.sinks.records.counts import sides_of


def overview(state: ServiceState, revision: str) -> dict[str, Any]:
    return {
        "revision": revision,
        "problems": state.problems(),
        "cameras": [_camera_record(name, camera) for name, camera in state.cameras.items()],
        "alerts": [_alert_record(alert) for alert in state.config.alert_tables],
    }


def _camera_record(name: str, camera: Camera) -> dict[str, Any]:
    config, size = camera.pipeline.config, drawing_size(camera)
    shapes = [
        _shape_record(shape) | {"kind": kind, "place": place}
        for kind in ("line", "zone", "ignore")
        for place, shape in enumerate(getattr(config, kind))
    ]
    return {
        "name": name,
        "status": camera.status,
        "problems": camera.problems(),
        "size": size,
        "blurs": bool(config.blur),
        "all_classes": list(camera.class_names().values()),
        "classes": camera.chosen_classes(),
        "anchor_point": config.anchor_point or "center",
        "shapes": shapes,
        "regions": [
            {"name": region.name, "sides": sides_of(region) if isinstance(region, Line) else None}
            for region in camera.log.regions
        ],
        "has_clips_from": config.clips_from is not None,
        "has_regions_file": config.regions is not None,
    }


def _shape_record(shape: Shape) -> dict[str, Any]:
    return {"name": getattr(shape, "name", ""), "sides": getattr(shape, "sides", None), "points": shape.points}


def _alert_record(alert: AlertTable) -> dict[str, Any]:
    """Of each address, it tells only the kind of service."""
    record = msgspec.structs.asdict(alert)
    services = [address.strip().partition("://")[0].lower() for address in as_list(alert.notify)]
    return record | {"webhook": alert.webhook is not None, "notify": services}
