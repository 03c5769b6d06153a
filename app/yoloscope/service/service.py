"""Puts the service together, and takes it apart in the right order."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import filelock

from yoloscope import option_parsers as parsers
from yoloscope.config import Config
from yoloscope.errors import InputError, Notice, Notify, YoloscopeError, ignore
from yoloscope.model.model import Model
from yoloscope.model.options import MergedClasses
from yoloscope.pictures import Size
from yoloscope.pipeline.batch import expanded
from yoloscope.pipeline.health import Problem
from yoloscope.pipeline.output_files import OutputFiles
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.postprocess import RegionError, check_fit
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.service.access import Access
from yoloscope.service.cameras import Camera, SizeMemory, open_as_camera
from yoloscope.service.config import Alert, ServiceConfig
from yoloscope.service.history import HistoryReader
from yoloscope.service.live_view import LiveView
from yoloscope.service.mqtt_messages import mqtt_announcements, mqtt_states
from yoloscope.service.routes import Routes
from yoloscope.service.scene_memory import RememberedTracking, SceneMemory
from yoloscope.service.server import WebServer
from yoloscope.service.sinks.alerts import AlertRule
from yoloscope.service.sinks.camera_log import CameraLog
from yoloscope.service.sinks.clip_stream import ClipStream
from yoloscope.service.sinks.clips import ClipRecorder
from yoloscope.service.sinks.clock import Clock
from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.delivery import DeliveryQueue, Receiver
from yoloscope.service.sinks.event_log import EventLog
from yoloscope.service.sinks.media_store import MediaStore
from yoloscope.service.sinks.mqtt import MqttPublisher
from yoloscope.service.sinks.webhook import Webhook
from yoloscope.service.state import ProblemLog, ServiceState
from yoloscope.sources.opening import expand, liveness
from yoloscope.sources.redaction import redact
from yoloscope.sources.source import Source


class Service:
    """Making one checks sources that are files, and takes the data folder and the port. `start` loads the models."""

    def __init__(self, config: ServiceConfig, notify: Notify, file: Path | None = None) -> None:
        """`file` is the config's, which no output may replace."""
        self.config = config
        self._notify = notify
        self._is_from_file = file is not None
        self._size_mismatches: set[Pipeline] = set()
        self._recorders: dict[str, ClipRecorder] = {}
        self._fatal_error: YoloscopeError | None = None
        video_sizes = {camera.name: _video_size(camera) for camera in config.cameras}
        with ExitStack() as stack:
            files = stack.enter_context(OutputFiles(expanded(config.cameras), self.notify, [file] if file else []))
            stack.callback(_lock(config.data).release)
            self.state = self._open_state(stack)
            self.events = EventLog(self.state.database)
            self._deliveries = stack.enter_context(ExitStack())
            for pipeline in files.pipelines:
                stack.callback(pipeline.close)
            self._supervisor = stack.enter_context(Supervisor())
            for pipeline in files.pipelines:
                self._add_camera(pipeline)
                size = video_sizes[pipeline.name]
                if size:
                    with _naming(pipeline.config):
                        pipeline.config.setup(size)
            self.state.server.start(Access(Routes(self.state).app(), config.web))
            stack.callback(self.state.server.close)
            self._closing = stack.pop_all()

    def _open_state(self, stack: ExitStack) -> ServiceState:
        config, clips = self.config, self.config.clips
        server = stack.enter_context(closing(WebServer(config.web)))
        database = stack.enter_context(closing(Database(config.data)))
        clock = stack.enter_context(closing(Clock(database)))
        store = stack.enter_context(closing(MediaStore(database, clock, clips.keep_days * 86_400, clips.max_gb * 1e9)))
        regions = {str(camera.name): camera.named_regions() for camera in config.cameras}
        history = HistoryReader(database, clock, store, regions, clips.after)
        state = ServiceState(config, self.notify, server, database, clock, store, history)
        state.workers += [database, clock, store]
        state.workers.append(stack.enter_context(closing(ProblemLog(state, self._give_up))))
        return state

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.close()

    def notify(self, notice: Notice) -> None:
        with suppress(OSError):  # The log may be on the disk that is full.
            self._notify(replace(notice, text=redact(notice.text)))

    def _add_camera(self, pipeline: Pipeline) -> None:
        state, config, wanted, name = self.state, pipeline.config, self.config.clips, pipeline.name
        if self._is_from_file and config.size is None:
            memory = SizeMemory(config, state.database, pipeline.notify)
            pipeline.configure(config.but(size=memory.size), None)
            pipeline.sinks.append(memory)
        clips = None
        if wanted.enabled and config.counts:
            may_copy = not config.blur
            clips = ClipRecorder(name, state.store, state.clock, wanted.before, wanted.after, may_copy=may_copy)
            state.workers.append(clips)
            self._recorders[name] = clips
        regions, health = config.named_regions(), pipeline.health
        log = CameraLog(name, regions, health, state.database, state.clock, self.events, state.store, clips)
        pipeline.sinks.append(log)
        camera = state.cameras[name] = Camera(pipeline, log, LiveView(log))
        pipeline.opener = partial(self._open_camera, pipeline, clips)
        pipeline.on_notice = lambda notice: self.notify(replace(notice, text=camera.without_address(notice.text)))
        pipeline.on_failure = partial(self._judge_failure, camera)

    def _open_camera(self, pipeline: Pipeline, clips: ClipRecorder | None, text: str, **options: Any) -> Source:
        """Open a camera's source. The service ends only if no camera at all fits its lines and zones."""
        source = open_as_camera(text, **options)
        try:
            check_fit(pipeline.config, source, pipeline.name)
        except RegionError as error:
            source.close()
            self._size_mismatches.add(pipeline)
            if len(self._size_mismatches) == len(self.state.cameras):
                self._give_up(error)
            raise
        self._size_mismatches.discard(pipeline)
        if clips:
            clips.attach(source)
        return source

    def _judge_failure(self, camera: Camera, problem: Problem, error: Exception) -> None:
        """End the service only if the model fails for every camera, which a new start may mend."""
        others = [each.pipeline.health for each in self.state.cameras.values() if each is not camera]
        others_fail = all(any(each.kind == "frames" for each in health.problems) for health in others)
        if problem.kind == "frames" and others_fail:
            raise error

    def start(self, load: Callable[[Config], Model]) -> None:
        pipelines = [camera.pipeline for camera in self.state.cameras.values()]
        self._supervisor.load_models(pipelines, load, cameras=pipelines)
        for camera in self.state.cameras.values():
            self._prepare_counting(camera)
        self._start_deliveries()
        self._start_clip_streams()
        for pipeline in pipelines:
            self._supervisor.add(pipeline)
        self.state.is_running = True

    def _start_clip_streams(self) -> None:
        for name, address in self.config.clips_from.items():
            if name in self._recorders:
                listener = self._recorders[name].clips_from.add_packet
                stream = ClipStream(address, listener, self.state.cameras[name].pipeline, self._supervisor)
                self._closing.callback(stream.close)

    def _prepare_counting(self, camera: Camera) -> None:
        """Give a camera, whose model is loaded, its alerts and what it remembers of its scene."""
        pipeline = camera.pipeline
        assert pipeline.detector
        camera.log.expect(_counted_labels(pipeline))
        memory = SceneMemory(pipeline.config, list(pipeline.detector.model.labels), self.state.database)
        pipeline.tracking_type = partial(RememberedTracking, memory)
        for alert in self.config.alerts:
            if alert.camera == pipeline.name:
                camera.log.add_watch(memory.watch_for(_with_labels(alert, pipeline)))

    def _start_deliveries(self) -> None:
        config, state = self.config, self.state
        for key, url in {alert.rule.key: alert.rule.webhook for alert in config.alerts}.items():
            if url:
                webhook = Webhook(url, config.box, state.server.url)
                state.webhooks.append(self._deliver(f"webhook of the alert {key}", f"webhook {key}", webhook, key))
        if config.broker:
            announcements = mqtt_announcements(config, state.cameras)
            states = partial(mqtt_states, state)
            mqtt = MqttPublisher(config.broker, config.box, state.server.url, state.database, announcements, states)
            state.mqtt = self._deliveries.enter_context(closing(mqtt))
            state.workers.append(mqtt)
            self._deliver("MQTT broker", "mqtt", mqtt)

    def _deliver(self, name: str, key: str, receiver: Receiver, rule: str | None = None) -> DeliveryQueue:
        queue = DeliveryQueue(name, key, receiver, self.state.database, self.events, self.state.clock, rule)
        self.state.workers.append(self._deliveries.enter_context(closing(queue)))
        return queue

    def wait(self) -> None:
        """Wait until `stop` is called. It raises a failure that leaves no camera, or no page, working."""
        self._supervisor.wait()
        if self._fatal_error:
            raise self._fatal_error

    def stop(self) -> None:
        """From any thread."""
        self._supervisor.stop()

    def _give_up(self, error: YoloscopeError) -> None:
        self._fatal_error = self._fatal_error or error
        self.stop()


def _video_size(config: Config) -> Size | None:
    """Check a source that is a file. A camera that is down is waited for, but a file that is missing is a mistake."""
    if liveness(config.source) != "file":
        return None
    with _naming(config):
        if len(expand(config.source)) > 1:
            raise InputError("Its source stands for several.", "Give each a camera of its own.")
        with open_as_camera(config.source, notify=ignore, camera_mode=None, fps=None) as source:
            return source.size


@contextmanager
def _naming(config: Config) -> Iterator[None]:
    """Put the camera's name in front of a refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{config.name}: {error.cause}", error.remedy) from None


def _lock(folder: Path) -> filelock.BaseFileLock:
    """The system lets go of it when the process ends, however that happens."""
    try:
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / "serve.lock", blocking=False, thread_local=False)
        lock.acquire()
    except filelock.Timeout:
        remedy = "Stop it first, or give this one another `data` folder."
        raise InputError(f"Another `yoloscope serve` is using {folder}.", remedy) from None
    except OSError as error:
        cause = "it is a file, not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot keep data in {folder}: {cause}.", "Choose another with `data` or --data.") from None
    return lock


def _counted_labels(pipeline: Pipeline) -> list[str]:
    assert pipeline.detector
    spec = pipeline.detector.model.spec
    merged = MergedClasses.of(pipeline.config.merge, spec.labels)
    every_class = tuple(range(len(spec.labels) or spec.head.class_count or 0))
    return [merged.label(class_id) for class_id in sorted(merged.ids(pipeline.config.classes or every_class))]


def _with_labels(alert: Alert, pipeline: Pipeline) -> AlertRule:
    if alert.classes is None:
        return alert.rule
    assert pipeline.detector
    labels, where = pipeline.detector.model.labels, f"The alert {alert.rule.name!r}"
    merged = MergedClasses.of(pipeline.config.merge, labels)
    try:
        ids = merged.ids(parsers.classes(alert.classes, "classes"))
    except InputError as error:
        raise InputError(f"{where}: {error.cause}", error.remedy) from None
    kept = pipeline.config.thresholds(labels).classes
    if kept is not None and not ids <= kept:
        remedy = "Add it to that camera's `classes`."
        raise InputError(f"{where} waits for a class that the camera {alert.camera} leaves out.", remedy)
    return replace(alert.rule, labels=frozenset(map(merged.label, ids)))
