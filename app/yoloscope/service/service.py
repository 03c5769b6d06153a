"""Puts the service together, and takes it apart in the right order."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import filelock

from yoloscope.errors import InputError, Notice, Notify, YoloscopeError
from yoloscope.pipeline.batch import expanded
from yoloscope.pipeline.output_files import OutputFiles
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.service.access import Access, new_code
from yoloscope.service.camera_set import CameraSet, Load, video_size
from yoloscope.service.config import ServiceConfig, ServiceFile, with_fixed_keys
from yoloscope.service.deliveries import Deliveries
from yoloscope.service.history import HistoryReader
from yoloscope.service.outages import OutageTimer
from yoloscope.service.reloading import Reloader
from yoloscope.service.routes import Routes
from yoloscope.service.server import WebServer
from yoloscope.service.setup.editor import Editor
from yoloscope.service.setup.routes import SetupRoutes
from yoloscope.service.sinks.clock import Clock
from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.event_log import EventLog
from yoloscope.service.sinks.media_store import MediaStore
from yoloscope.service.state import ProblemLog, ServiceState
from yoloscope.sources.redaction import redact

_WAKE_SECONDS = 0.05  # On Windows, Ctrl-C cannot interrupt a wait without a timeout.


class Service:
    """Making one checks sources that are files, and takes the data folder and the port. `start` loads the models."""

    def __init__(self, config: ServiceConfig, notify: Notify, file: ServiceFile | None = None) -> None:
        """`file` is where the config came from. Its later edits are applied."""
        self._notify = notify
        self._load: Load | None = None
        self._fatal_error: YoloscopeError | None = None
        self._changing = threading.Lock()
        self.reloader = Reloader(file, config, self._apply_edit, self.notify) if file else None
        for camera in config.cameras:
            video_size(camera)
        with ExitStack() as stack:
            protected = [file.path] if file else []
            files = stack.enter_context(OutputFiles(expanded(config.cameras), self.notify, protected))
            stack.callback(_lock(config.data).release)
            self.state = self._open_state(config, stack)
            self.events = EventLog(self.state.database)
            self._deliveries = stack.enter_context(closing(Deliveries(self.state, self.events)))
            self._supervisor = Supervisor()
            self._cameras = CameraSet(self.state, self._supervisor, files, self.events, self._give_up)
            stack.callback(self._cameras.close)
            stack.enter_context(self._supervisor)
            self._cameras.apply(self._cameras.check(config, None))
            self._outages = stack.enter_context(closing(OutageTimer(self.state, self.events)))
            self.state.parts.append(self._outages)
            editor = None
            if self.reloader:
                editor = Editor(self.state, self.reloader, self._supervisor)
                self.state.parts.append(stack.enter_context(closing(self.reloader)))
            if file and file.is_setup:
                self.state.setup_code = None if config.web.password else new_code()
                self._cameras.can_be_mended = True
            setup = SetupRoutes(self.state, editor)
            self.state.server.start(Access(Routes(self.state).app(setup.routes()), self.state))
            stack.callback(self.state.server.close)
            self._closing = stack.pop_all()

    def _open_state(self, config: ServiceConfig, stack: ExitStack) -> ServiceState:
        clips = config.clips
        server = stack.enter_context(closing(WebServer(config.web)))
        database = stack.enter_context(closing(Database(config.data)))
        clock = stack.enter_context(closing(Clock(database)))
        store = stack.enter_context(closing(MediaStore(database, clock, clips.keep_days * 86_400, clips.max_gb * 1e9)))
        history = HistoryReader(database, clock, store, {}, clips.after)
        state = ServiceState(config, self.notify, server, database, clock, store, history)
        state.parts += [database, clock, store]
        state.parts.append(stack.enter_context(closing(ProblemLog(state, self._give_up))))
        return state

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changing:
            self.stop()
        self._closing.close()

    def notify(self, notice: Notice) -> None:
        with suppress(OSError):  # The log may be on the disk that is full.
            self._notify(replace(notice, text=redact(notice.text)))

    def start(self, load: Load) -> None:
        self._load = load
        self._apply(self.state.config)
        self.state.is_running = True
        if self.reloader:
            self.reloader.start()

    def _apply_edit(self, config: ServiceConfig, once_checked: Callable[[], None] = lambda: None) -> None:
        self._cameras.can_be_mended = True
        config, waiting_keys = with_fixed_keys(config, self.state.config)
        try:
            self._apply(config, once_checked)
        finally:  # An edit that is refused may have loaded a model too.
            self._supervisor.drop_unused_models([camera.pipeline for camera in self.state.cameras.values()])
        self.state.waiting_keys = waiting_keys
        for key in waiting_keys:
            self.notify(Notice(f"The new `{key}` applies from the next start.", "warning"))

    def _apply(self, config: ServiceConfig, once_checked: Callable[[], None] = lambda: None) -> None:
        """Make the service follow a config. If that is refused, or `once_checked` raises, nothing has changed."""
        state, clips = self.state, config.clips
        changes = self._cameras.check(config, self._load)
        with self._changing:
            if self._supervisor.stopping.is_set():
                raise YoloscopeError("The box is shutting down.", "Try again when it is back.")
            once_checked()
            state.config = config
            if config.web.password:
                state.setup_code = None
            state.server.public_url = config.web.url
            state.store.keep_seconds, state.store.max_bytes = clips.keep_days * 86_400, clips.max_gb * 1e9
            state.history.after_seconds = clips.after
            self._cameras.apply(changes)
            self._deliveries.follow()
            if not state.is_running:
                self._outages.start()
            self._cameras.start()

    def wait(self) -> None:
        """Wait until `stop` is called. It raises a failure that leaves no camera, or no page, working."""
        while not self._supervisor.stopping.wait(_WAKE_SECONDS):
            pass
        self._supervisor.wait()
        if self._fatal_error:
            raise self._fatal_error

    def stop(self) -> None:
        """From any thread."""
        self._supervisor.stop()

    def _give_up(self, error: YoloscopeError) -> None:
        self._fatal_error = self._fatal_error or error
        self.stop()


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
