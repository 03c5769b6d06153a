"""What `/metrics` tells Prometheus."""

from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from yoloscope.service.state import ServiceState

Samples = Iterable[tuple[Sequence[str], float]]


def registry_for(state: ServiceState) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_ServiceCollector(state))
    ProcessCollector(registry=registry)
    return registry


class _ServiceCollector(Collector):
    def __init__(self, state: ServiceState) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        state = self._state
        cameras = state.cameras.items()
        up = (((name,), camera.log.status == "ok") for name, camera in cameras)
        yield _metric("camera_up", "Whether the camera gives results.", "camera", up)
        fps = (((name,), camera.pipeline.stats.fps) for name, camera in cameras)
        yield _metric("fps", "Results a second, lately.", "camera", fps)
        frames = (((name,), camera.pipeline.stats.frames) for name, camera in cameras)
        yield _metric("frames_total", "Results.", "camera", frames)
        skipped = (((name, cause), n) for name, camera in cameras for cause, n in camera.pipeline.skipped.items())
        yield _metric("skipped_frames_total", "Frames without a result.", "camera cause", skipped)
        counts = (((name, *key), n) for name, camera in cameras for key, n in dict(camera.log.totals).items())
        yield _metric("count_total", "Crossings and entries.", "camera region side class", counts)
        inside = (((name, zone), n) for name, camera in cameras for zone, n in camera.log.occupancy().items())
        yield _metric("occupancy", "Objects in a zone. Absent while its camera is lost.", "camera region", inside)
        encoded = (((name,), camera.view.encoded) for name, camera in cameras)
        yield _metric("live_pictures_total", "Pictures that were drawn for viewers.", "camera", encoded)
        parts = {worker.name: worker for worker in state.workers}
        up = (((name,), worker.is_working) for name, worker in parts.items())
        yield _metric("part_up", "Whether a part that works in the background does its job.", "part", up)
        yield _metric("database_up", "Whether counts are being saved.", "", [((), state.database.is_working)])
        yield _metric("clips_up", "Whether clips can be written.", "", [((), state.store.is_working)])
        yield _metric("media_bytes", "The size of clips and thumbnails.", "", [((), state.store.used_bytes)])
        if state.mqtt:
            yield _metric("mqtt_up", "Whether the broker is connected.", "", [((), state.mqtt.is_connected)])
        hooks = state.webhooks
        for name, text, total in (
            ("webhook_delivered_total", "Alerts that a webhook took.", sum(hook.delivered for hook in hooks)),
            ("webhook_dropped_total", "Alerts that were given up.", sum(hook.dropped for hook in hooks)),
            ("webhook_waiting", "Alerts that wait for a webhook.", sum(hook.waiting for hook in hooks)),
        ):
            yield _metric(name, text, "", [((), total)])


def _metric(name: str, text: str, labels: str, samples: Samples) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(f"yoloscope_{name}", text, labels=labels.split())
    for values, value in samples:
        metric.add_metric(values, value)
    return metric
