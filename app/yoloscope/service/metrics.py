"""What `/metrics` tells Prometheus."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from yoloscope.pipeline.health import ProblemKind
from yoloscope.pipeline.pipeline import SKIP_CAUSES
from yoloscope.service.cameras import Camera
from yoloscope.service.state import ServiceState


def registry_for(state: ServiceState) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_ServiceCollector(state))
    ProcessCollector(registry=registry)
    return registry


class _ServiceCollector(Collector):
    def __init__(self, state: ServiceState) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        yield from _camera_metrics(self._state.cameras)
        yield from _box_metrics(self._state)


def _camera_metrics(cameras: Mapping[str, Camera]) -> Iterable[Metric]:
    up = _family("camera_up", "Whether the camera gives results.", "camera")
    problem = _family("camera_problem", "Whether the camera has a problem of this kind.", "camera", "kind")
    age = _family("result_age_seconds", "The time since the last result. Absent before the first.", "camera")
    fps = _family("fps", "Results a second, lately.", "camera")
    frames = _family("frames_total", "Results.", "camera")
    skipped = _family("skipped_frames_total", "Frames without a result.", "camera", "cause")
    counts = _family("count_total", "Crossings and entries.", "camera", "region", "side", "class")
    inside = _family("occupancy", "Objects in a zone. Absent while its camera is lost.", "camera", "region")
    encoded = _family("live_pictures_total", "Pictures that were drawn for viewers.", "camera")
    for name, camera in cameras.items():
        stats = camera.pipeline.stats
        up.add_metric([name], camera.status == "ok")
        kinds = {each.kind for each in camera.pipeline.health.problems}
        for kind in get_args(ProblemKind):
            problem.add_metric([name, kind], kind in kinds)
        if stats.last_result_at is not None:
            age.add_metric([name], time.monotonic() - stats.last_result_at)
        fps.add_metric([name], stats.fps)
        frames.add_metric([name], stats.frames)
        for cause, count in (dict.fromkeys(SKIP_CAUSES, 0) | camera.pipeline.skipped).items():
            skipped.add_metric([name, cause], count)
        for key, count in dict(camera.log.totals).items():
            counts.add_metric([name, *key], count)
        for zone, count in camera.log.occupancy().items():
            inside.add_metric([name, zone], count)
        encoded.add_metric([name], camera.view.encoded)
    return up, problem, age, fps, frames, skipped, counts, inside, encoded


def _box_metrics(state: ServiceState) -> Iterator[Metric]:
    parts = _family("part_up", "Whether a part that works in the background does its job.", "part")
    for worker in state.workers:
        parts.add_metric([worker.name], worker.is_working)
    yield parts
    yield _single("database_up", "Whether counts are being saved.", state.database.is_working)
    yield _single("clips_up", "Whether clips can be written.", state.store.is_working)
    yield _single("media_bytes", "The size of clips and thumbnails.", state.store.used_bytes)
    if state.mqtt:
        yield _single("mqtt_up", "Whether the broker is connected.", state.mqtt.is_connected)
    hooks = state.webhooks
    yield _single("webhook_delivered_total", "Alerts that a webhook took.", sum(hook.delivered for hook in hooks))
    yield _single("webhook_dropped_total", "Alerts that were given up.", sum(hook.dropped for hook in hooks))
    yield _single("webhook_waiting", "Alerts that wait for a webhook.", sum(hook.waiting for hook in hooks))


def _family(name: str, text: str, *labels: str) -> CounterMetricFamily | GaugeMetricFamily:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    return kind(f"yoloscope_{name}", text, labels=labels)


def _single(name: str, text: str, value: float) -> Metric:
    metric = _family(name, text)
    metric.add_metric([], value)
    return metric
