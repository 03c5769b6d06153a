"""Keeps a running service and its config file in step."""

import secrets
import threading
from collections.abc import Callable
from typing import Protocol

from yoloscope.config_secrets import read_secrets
from yoloscope.errors import InputError, Notice, Notify, YoloscopeError
from yoloscope.pipeline.health import describe
from yoloscope.service.config import ServiceConfig, ServiceFile
from yoloscope.service.sinks.worker import Worker
from yoloscope.system.documents import read_text

_LOOK_SECONDS = 0.5

Contents = tuple[str, dict[str, str]]
"""A config file's text, and the secrets that are stored for it."""


class Apply(Protocol):
    def __call__(self, config: ServiceConfig, once_checked: Callable[[], None] = ...) -> None: ...


class Reloader(Worker):
    """Applies the file whenever it changes. An edit that is refused is its problem, and changes nothing."""

    def __init__(self, file: ServiceFile, config: ServiceConfig, apply: Apply, notify: Notify) -> None:
        super().__init__("config file", _LOOK_SECONDS)
        assert config.file
        self.file = file
        self.revision = secrets.token_hex(8)
        """Names the running set-up. A digest of the file would let its passwords be guessed at leisure."""
        self.lock = threading.RLock()
        """Held while the set-up changes."""
        self._apply, self._notify = apply, notify
        self._tried: Contents | None = config.file.text, dict(config.file.secrets)
        self._last_seen: Contents | None = self._tried
        self._is_asked = False

    def reload(self) -> None:
        """Apply the file soon, even if it has not changed, since a file that it names may have. For signal handlers."""
        self._is_asked = True

    def step(self) -> None:
        """Apply what two looks in a row have found, so that no file is taken while an editor is writing it."""
        with self.lock:
            contents = self._contents()
            is_steady, self._last_seen = contents == self._last_seen, contents
            if self._is_asked or (is_steady and contents != self._tried):
                self._is_asked = False
                self._try_file()

    def catch_up(self) -> None:
        """Apply the file now if it has changed, or was refused."""
        with self.lock:
            if self._contents() != self._tried or self.problem:
                self._try_file()

    def _contents(self) -> Contents | None:
        try:
            return read_text(self.file.path), read_secrets(self.file.path)
        except InputError:
            return None

    def _try_file(self) -> None:
        self._tried = self._contents()
        try:
            self.adopt(self.file.read())
        except Exception as error:
            why = error if isinstance(error, YoloscopeError) else describe(error)
            self.problem = f"The edit of the config file is not used, and the set-up stays as it was. {why}"
        else:
            self._notify(Notice(f"Applied {self.file.path}."))

    def adopt(self, config: ServiceConfig, save: Callable[[], None] = lambda: None) -> None:
        """Apply a config, or raise. `save` is called once it has been checked, and puts it into the file."""
        assert config.file
        with self.lock:
            self._apply(config, save)
            self._tried, self.problem = (config.file.text, dict(config.file.secrets)), None
            self.revision = secrets.token_hex(8)

    def close(self) -> None:
        self.stop(2)  # It may be downloading a model.
