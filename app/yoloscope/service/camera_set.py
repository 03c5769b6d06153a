"""Starts, changes and stops the cameras of a running service, and leaves alone what a new config does not change."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from yoloscope import option_parsers as parsers
from yoloscope.config import Config
from yoloscope.errors import InputError, YoloscopeError, ignore
from yoloscope.model.model import Model
from yoloscope.model.options import MergedClasses
from yoloscope.options import OutputOptions
from yoloscope.pictures import Size
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.health import Problem
from yoloscope.pipeline.output_files import OutputFiles
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.postprocess import RegionError, check_fit
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.service.cameras import Camera, SizeMemory, counted_classes, open_as_camera
from yoloscope.service.config import Alert, ServiceConfig
from yoloscope.service.live_view import LiveView
from yoloscope.service.scene_memory import RememberedTracking, SceneMemory
from yoloscope.service.sinks.alerts import AlertRule, AlertWatch
from yoloscope.service.sinks.camera_log import CameraLog
from yoloscope.service.sinks.clip_stream import ClipStream
from yoloscope.service.sinks.clips import ClipRecorder
from yoloscope.service.sinks.event_log import EventLog
from yoloscope.service.sinks.renaming import Renaming, find_renamings, remember_names
from yoloscope.service.state import ServiceState
from yoloscope.sources.opening import expand, liveness
from yoloscope.sources.source import Source
from yoloscope.system.heap import collect_soon

Load = Callable[[Config], Model]

_OUTPUT_KEYS = tuple(OutputOptions.declared())
_OPENING_KEYS = ("source", "camera_mode", "fps", "aspect", "source_fps", *_OUTPUT_KEYS)
"""A change to one of these needs a new pipeline. Any other reaches the running one, which keeps its tracks."""


@dataclass(frozen=True)
class CameraChange:
    """What one camera is to become. It has been checked, so that applying it cannot fail."""

    config: Config
    renaming: Renaming
    size_memory: SizeMemory | None
    outputs: Config
    """The config under which its output files were planned."""
    detector: Detector | None
    rules: tuple[AlertRule, ...]
    labels: tuple[str, ...]
    """The classes that it counts."""


class CameraSet:
    """One thread at a time may call it."""

    def __init__(
        self,
        state: ServiceState,
        supervisor: Supervisor,
        files: OutputFiles,
        events: EventLog,
        give_up: Callable[[YoloscopeError], None],
    ) -> None:
        """`give_up` ends the service."""
        self.can_be_mended = False
        """Whether somebody is changing the set-up, so that lines which fit no camera are no reason to end."""
        self._state, self._supervisor, self._files, self._events = state, supervisor, files, events
        self._give_up = give_up
        self._first_id = files.first_track_id()
        self._size_mismatches: set[str] = set()
        self._unstarted: dict[Pipeline, Pipeline | None] = {}
        """Each with the pipeline that it replaces."""

    def check(self, config: ServiceConfig, load: Load | None) -> list[CameraChange]:
        """Work out each camera's change, or refuse the config. Without `load`, no camera gets a model."""
        renamings = find_renamings(config.cameras, self._state.database) if config.file else {}
        changes = []
        for camera in config.cameras:
            name, sources = str(camera.name), expand(camera.source)
            if len(sources) == 1:  # Such as a folder with one video.
                camera = camera.but(source=sources[0])
            changes.append(self._checked(camera, config, renamings.get(name, Renaming(name, name, {}, {})), load))
        return changes

    def _checked(self, config: Config, whole: ServiceConfig, renaming: Renaming, load: Load | None) -> CameraChange:
        running, outputs = self._state.cameras.get(renaming.old_name), config
        memory = None
        if whole.file and config.size is None:
            memory = SizeMemory(config, self._state.database, renaming.old_name)
            config = config.but(size=memory.size)
        if running and _agree(running.pipeline.config, config, _OPENING_KEYS):
            if running.source:
                check_fit(config, running.source, renaming.name)
        else:
            size = video_size(config)
            if size:
                with _naming(config):
                    config.setup(size)
        if running and _agree(running.outputs, config, _OUTPUT_KEYS):
            outputs = running.outputs
        self._files.add(outputs)
        if load is None:
            return CameraChange(config, renaming, memory, outputs, None, (), ())
        detector = self._supervisor.detector_for(config, load)
        alerts = [alert for alert in whole.alerts if alert.camera == config.name]
        rules = tuple(_with_labels(alert, config, detector.model) for alert in alerts)
        return CameraChange(config, renaming, memory, outputs, detector, rules, counted_classes(config, detector.model))

    def apply(self, changes: Sequence[CameraChange]) -> None:
        """Make these the cameras. The state has their config already."""
        state, before = self._state, self._state.cameras.copy()
        cameras = {}
        for change in changes:
            camera = before.pop(change.renaming.old_name, None)
            predecessor = None
            if camera and not _agree(camera.pipeline.config, change.config, _OPENING_KEYS):
                camera.log.take_names(change.renaming)  # Its own thread finishes its records.
                self._stop(camera)
                predecessor = camera.pipeline
                camera = None
            if camera is None:
                camera = self._new_camera(change)
                self._unstarted[camera.pipeline] = predecessor
            self._configure(camera, change)
            cameras[change.renaming.name] = camera
        for camera in before.values():
            self._stop(camera)
        if state.config.file:
            remember_names(state.config.cameras, state.database)
        state.cameras = cameras
        state.history.regions = {name: camera.log.regions for name, camera in cameras.items()}

    def start(self) -> None:
        """Start the cameras that are new. It comes after the deliveries' start, so that those miss no event."""
        self._supervisor.share_models([camera.pipeline for camera in self._state.cameras.values()])
        for pipeline, predecessor in self._unstarted.items():
            self._supervisor.replace(predecessor, pipeline)
        self._unstarted.clear()

    def _new_camera(self, change: CameraChange) -> Camera:
        state, sinks = self._state, self._files.sinks(change.outputs)
        pipeline = Pipeline(change.config, sinks, first_id=self._first_id)
        log = CameraLog(pipeline.name, pipeline.health, state.database, state.clock, self._events, state.store)
        camera = Camera(pipeline, log, LiveView(log), change.outputs)
        pipeline.sinks.append(log)
        pipeline.opener = partial(self._open, camera)
        pipeline.on_notice = lambda notice: state.notify(replace(notice, text=camera.without_address(notice.text)))
        pipeline.on_failure = partial(self._judge_failure, camera)
        return camera

    def _configure(self, camera: Camera, change: CameraChange) -> None:
        pipeline = camera.pipeline
        self._follow_clips(camera, change)
        camera.log.configure(
            change.renaming, change.config.named_regions(), self._watches(camera, change), change.labels
        )
        pipeline.name = change.renaming.name
        if camera.log.clips:
            camera.log.clips.name = f"clips of {pipeline.name}"
        pipeline.configure(change.config, change.detector)
        camera.size_memory = change.size_memory
        if camera.size_memory:
            camera.size_memory.save(camera.source)

    def _watches(self, camera: Camera, change: CameraChange) -> list[AlertWatch]:
        """Give a camera what it remembers of its scene, and make its alerts' watches from that."""
        if change.detector is None:
            return []
        labels = change.detector.model.labels
        if camera.scene is None:
            camera.scene = SceneMemory(change.config, labels, self._state.database)
            camera.pipeline.tracking_type = partial(RememberedTracking, camera.scene)
        camera.scene.follow(change.config, labels)
        return camera.scene.watches_for(change.rules)

    def _follow_clips(self, camera: Camera, change: CameraChange) -> None:
        """Give a camera the recorder that it needs. One that starts to blur must not keep what it holds unblurred."""
        state, config, name = self._state, change.config, change.renaming.name
        wanted, address = state.config.clips, state.config.clips_from.get(name)
        is_wanted = wanted.enabled and config.counts and change.detector is not None
        settings = (wanted.before, wanted.after, config.blur, address) if is_wanted else None
        if settings != camera.clip_settings:
            camera.stop_clips()
            camera.clip_settings = settings
        if is_wanted and not camera.log.clips:
            clips = ClipRecorder(name, state.store, state.clock, wanted.before, wanted.after, may_copy=not config.blur)
            camera.log.clips = clips
            if camera.source:
                clips.attach(camera.source)
            if address:
                camera.clip_stream = ClipStream(address, clips.clips_from.add_packet, camera.pipeline, self._supervisor)

    def _stop(self, camera: Camera) -> None:
        self._supervisor.remove(camera.pipeline)
        collect_soon()
        if camera.clip_stream:
            camera.clip_stream.close()

    def _open(self, camera: Camera, text: str, **options: Any) -> Source:
        """Open a camera's source. The service ends only if no camera at all fits its lines and zones."""
        source, pipeline = open_as_camera(text, **options), camera.pipeline
        try:
            check_fit(pipeline.config, source, pipeline.name)
        except RegionError as error:
            source.close()
            self._size_mismatches.add(pipeline.name)
            if len(self._size_mismatches) == len(self._state.cameras) and not self.can_be_mended:
                self._give_up(error)
            raise
        self._size_mismatches.discard(pipeline.name)
        camera.source = source
        camera.log.catch_up()  # The pipeline that it replaces has counted until now.
        if camera.log.clips:
            camera.log.clips.attach(source)
        if camera.size_memory:
            camera.size_memory.announce_scaling(source, pipeline.notify)
            camera.size_memory.save(source)
        return source

    def _judge_failure(self, camera: Camera, problem: Problem, error: Exception) -> None:
        """End the service only if the model fails for every camera, which a new start may mend."""
        others = [each.pipeline.health for each in self._state.cameras.values() if each is not camera]
        others_fail = all(any(each.kind == "frames" for each in health.problems) for health in others)
        if problem.kind == "frames" and others_fail:
            raise error

    def close(self) -> None:
        """Call it after the supervisor's, for the pipelines that never ran and the second streams."""
        with ExitStack() as closing:
            for camera in self._state.cameras.values():
                closing.callback(camera.pipeline.close)
                if camera.clip_stream:
                    closing.callback(camera.clip_stream.close)


def _agree(first: Config, second: Config, keys: Sequence[str]) -> bool:
    return all(getattr(first, key) == getattr(second, key) for key in keys)


def video_size(config: Config) -> Size | None:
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


def _with_labels(alert: Alert, config: Config, model: Model) -> AlertRule:
    if alert.classes is None:
        return alert.rule
    where = f"The alert {alert.rule.name!r}"
    merged = MergedClasses.of(config.merge, model.labels)
    try:
        ids = merged.ids(parsers.classes(alert.classes, "classes"))
    except InputError as error:
        raise InputError(f"{where}: {error.cause}", error.remedy) from None
    kept = config.thresholds(model.labels).classes
    if kept is not None and not ids <= kept:
        remedy = "Add it to that camera's `classes`."
        raise InputError(f"{where} waits for a class that the camera {alert.camera} leaves out.", remedy)
    return replace(alert.rule, labels=frozenset(map(merged.label, ids)))
