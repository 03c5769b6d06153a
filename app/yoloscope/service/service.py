"""Puts the service together, and takes it apart in the right order."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import filelock

from yoloscope.config import Config
from yoloscope.errors import InputError, Notice, Notify, YoloscopeError
from yoloscope.model.model import Model
from yoloscope.model.options import class_ids
from yoloscope.pipeline.output_files import OutputFiles
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.runner import Runner
from yoloscope.pipeline.source_list import expanded
from yoloscope.service.access import Access
from yoloscope.service.cameras import Camera, open_as_camera
from yoloscope.service.config import Alert, ServiceConfig
from yoloscope.service.history import HistoryReader
from yoloscope.service.live_view import LiveView
from yoloscope.service.routes import Routes
from yoloscope.service.server import WebServer
from yoloscope.service.sinks.alerts import AlertRule
from yoloscope.service.sinks.camera_log import CameraLog
from yoloscope.service.sinks.clips import ClipSink
from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.event_log import EventLog, LoggedEvent
from yoloscope.service.sinks.media_store import MediaStore
from yoloscope.service.sinks.mqtt import MqttPublisher
from yoloscope.service.sinks.webhook import Webhook
from yoloscope.sources.opening import expand, liveness
from yoloscope.sources.redaction import redact
from yoloscope.sources.source import Source

_FIRST_TRY_SECONDS = 2.0


class Service:
    """Making one checks sources that are files, and takes the data folder and the port. `start` loads the models."""

    def __init__(self, config: ServiceConfig, notify: Notify, protected: Sequence[Path] = ()) -> None:
        """`protected` are files that no output may replace."""
        self.config = config
        self.cameras: dict[str, Camera] = {}
        self.webhooks: dict[AlertRule, Webhook] = {}
        self.mqtt: MqttPublisher | None = None
        self.is_running = False
        self._notify = notify
        self._refusal: YoloscopeError | None = None
        for camera in config.cameras:
            _check_source(camera)
        with ExitStack() as stack:
            files = stack.enter_context(OutputFiles(expanded(config.cameras), self.notify, protected))
            stack.callback(_lock(config.data).release)
            self.server = stack.enter_context(closing(WebServer(config.web)))
            self.database = stack.enter_context(closing(Database(config.data, self.notify)))
            self._log, clips = EventLog(self.database), config.clips
            store = MediaStore(self.database, clips.keep_days * 86_400, clips.max_gb * 1e9, self.notify)
            self.store = stack.enter_context(closing(store))
            self._deliveries = stack.enter_context(ExitStack())
            self._runner = stack.enter_context(Runner(files.pipelines, notify=self.notify, all_live=True))
            self._runner.keeps_trying, self._runner.refuse = True, self._refuse
            for pipeline in files.pipelines:
                self._add_camera(pipeline)
            regions = {name: camera.log.regions for name, camera in self.cameras.items()}
            self.history = HistoryReader(self.database, self.store, regions, clips.after)
            self.server.start(Access(Routes(self).app(), config.web))
            stack.callback(self.server.close)
            self._closing = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.close()

    def notify(self, notice: Notice) -> None:
        with suppress(OSError):  # The log may be on the disk that is full.
            self._notify(replace(notice, text=redact(notice.text)))

    def problems(self) -> list[str]:
        """What the page warns of, besides lost cameras."""
        parts = self.database, self.store, self.mqtt, *self.webhooks.values()
        return [redact(part.problem) for part in parts if part and part.problem]

    def _add_camera(self, pipeline: Pipeline) -> None:
        config, wanted, name = pipeline.config, self.config.clips, pipeline.name
        clips = None
        if wanted.enabled and config.counts:
            clips = ClipSink(self.store, wanted.before, wanted.after, may_copy=config.blur is None)
        log = CameraLog(name, config.named_regions(), self.database, self._log, self.store, clips=clips, fps=config.fps)
        log.on_alert = self._deliver
        pipeline.sinks.append(log)
        camera = self.cameras[name] = Camera(pipeline, log, LiveView(log))

        def note(notice: Notice) -> None:
            if notice.kind in ("lost", "restored"):
                text = redact(notice.text).removeprefix(f"{name}: ")
                camera.problem = text if notice.kind == "lost" else None
            self.notify(notice)

        def opener(text: str, **options: Any) -> Source:
            source = open_as_camera(text, **options)
            if clips:
                clips.attach(source)
            return source

        pipeline.opener, pipeline.on_notice = opener, note

    def start(self, load: Callable[[Config], Model]) -> None:
        self._runner.prepare(load)
        self._runner.check_regions(_FIRST_TRY_SECONDS)
        for alert in self.config.alerts:
            camera = self.cameras[alert.camera]
            camera.log.watch_for(rule := _with_labels(alert, camera.pipeline))
            if rule.webhook and rule not in self.webhooks:
                self.webhooks[rule] = Webhook(rule.webhook, rule.name, self.notify)
                self._deliveries.callback(self.webhooks[rule].close)
        if self.config.broker:
            self._deliveries.callback(self.connect_mqtt().close)
        self._runner.start()
        self.is_running = True

    def connect_mqtt(self) -> MqttPublisher:
        broker, logs, url = self.config.broker, [camera.log for camera in self.cameras.values()], self.server.url
        assert broker
        self.mqtt = MqttPublisher(broker, self.config.box, logs, self.database, self._log, url, self.notify)
        return self.mqtt

    def wait(self) -> None:
        """Until `stop`. It raises the failure of a model, or of lines that do not fit their camera at the start."""
        self._runner.wait()
        if self._refusal:
            raise self._refusal

    def stop(self) -> None:
        """From any thread."""
        self._runner.stop()

    def _refuse(self, error: YoloscopeError) -> None:
        self._refusal = self._refusal or error
        self.stop()

    def _deliver(self, rule: AlertRule, alert: LoggedEvent) -> None:
        if webhook := self.webhooks.get(rule):
            webhook.send(alert.message(self.config.box, self.server.url))


def _check_source(config: Config) -> None:
    """A camera that is down is waited for. A file that is missing is a mistake."""
    if liveness(config.source) != "file":
        return
    try:
        if len(expand(config.source)) > 1:
            raise InputError("Its source stands for several.", "Give each a camera of its own.")
        with open_as_camera(config.source, notify=lambda notice: None, camera_mode=None, fps=None) as source:
            assert source.size
            config.setup(source.size)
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


def _with_labels(alert: Alert, pipeline: Pipeline) -> AlertRule:
    if alert.classes is None:
        return alert.rule
    assert pipeline.detector
    labels, where = pipeline.detector.model.labels, f"The alert {alert.rule.name!r}"
    try:
        ids = class_ids(alert.classes, labels)
    except InputError as error:
        raise InputError(f"{where}: {error.cause}", error.remedy) from None
    if (kept := pipeline.config.thresholds(labels).classes) is not None and not ids <= kept:
        remedy = "Add it to that camera's `classes`."
        raise InputError(f"{where} waits for a class that the camera {alert.camera} leaves out.", remedy)
    return replace(alert.rule, labels=frozenset(labels[each] if labels else str(each) for each in ids))
