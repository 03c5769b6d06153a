"""Keeps wrong passwords from locking this machine out of a camera."""

import functools
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from yoloscope.errors import Cancelled, LoginRefused
from yoloscope.sources.address import is_address, split_secrets
from yoloscope.sources.redaction import source_name

MOST_REFUSALS = 3
"""Hikvision blocks an address for half an hour after 5 to 7 wrong logins, and Dahua locks the account."""
PAUSE_SECONDS = 3600.0
_PROOF_SECONDS = 10.0
"""For so long after a login has worked, any number of cameras may use it at once."""
_LOGIN_SECONDS = 15.0
"""A try that takes longer has logged in, and waits for a keyframe."""
_WAKE_SECONDS = 0.2

_Login = tuple[str, ...]


class LoginsPaused(LoginRefused):
    """The host has refused so many logins that none is sent for now."""


@dataclass
class _Host:
    refusals: int = 0
    refused_at: float = 0.0
    refused: dict[str, LoginRefused] = field(default_factory=dict)
    """The addresses whose last try was refused."""
    accepted: set[str] = field(default_factory=set)
    """The addresses that have opened. A channel that the account may not see does not hold these up."""
    proven_at: dict[_Login, float] = field(default_factory=dict)
    tries_begun_at: list[float] = field(default_factory=list)

    @property
    def _has_waited(self) -> bool:
        return time.monotonic() - self.refused_at >= PAUSE_SECONDS

    def _is_in_doubt(self, address: str) -> bool:
        """Whether its login was refused here, or elsewhere on the host without working anywhere."""
        login = _login_of(address)
        has_failed = login in map(_login_of, self.refused)
        return address in self.refused or (has_failed and login not in map(_login_of, self.accepted))

    def is_paused(self, address: str) -> bool:
        return self.refusals >= MOST_REFUSALS and not self._has_waited and self._is_in_doubt(address)

    def has_room(self, address: str) -> bool:
        """Whether one more try may start. Those under way may all be refused yet."""
        now = time.monotonic()
        is_proven = now - self.proven_at.get(_login_of(address), -_PROOF_SECONDS) < _PROOF_SECONDS
        if is_proven and address not in self.refused:
            return True
        under_way = sum(now - begun_at < _LOGIN_SECONDS for begun_at in self.tries_begun_at)
        return under_way < max(1, MOST_REFUSALS - self.refusals)

    def note_success(self, address: str) -> None:
        login = _login_of(address)
        if address in self.refused or (self._has_waited and self._is_in_doubt(address)):
            # The camera has been given this password, so its other channels need not wait.
            self.refused = {other: refusal for other, refusal in self.refused.items() if _login_of(other) != login}
            if not self.refused:
                self.refusals = 0
        self.accepted.add(address)
        self.proven_at[login] = time.monotonic()

    def note_refusal(self, address: str, refusal: LoginRefused) -> None:
        self.refusals += 1
        self.refused_at = time.monotonic()
        self.refused[address] = refusal
        if address in self.accepted:  # The camera's password has been changed.
            login = _login_of(address)
            self.accepted = {other for other in self.accepted if _login_of(other) != login}
            self.proven_at.pop(login, None)

    def explain_pause(self, address: str) -> LoginsPaused:
        refusal = self.refused.get(address)
        cause = refusal.cause if refusal else f"{source_name(address)} has the login of a camera that was refused."
        remedy = refusal.remedy if refusal else "Check the user name and password."
        return LoginsPaused(
            f"{cause} Its host has refused {MOST_REFUSALS} logins, so it is tried once an hour, to avoid a lock-out.",
            f"{remedy} A new password, or a new start, is tried at once.",
        )


class Logins:
    """Allows three wrong logins for each host, and then one an hour. A password that is new there gets its try."""

    def __init__(self) -> None:
        self._hosts: defaultdict[str | None, _Host] = defaultdict(_Host)
        self._changed = threading.Condition()

    @contextmanager
    def attempt(self, address: str, stopping: threading.Event) -> Iterator[None]:
        """Wrap one try at connecting. Raises `LoginsPaused` in place of a try that must not be made."""
        if not any(_login_of(address)):
            yield
            return
        with self._changed:
            host = self._host_of(address)
            while not (host.has_room(address) or host.is_paused(address) or stopping.is_set()):
                self._changed.wait(_WAKE_SECONDS)
            if stopping.is_set():
                raise Cancelled
            if host.is_paused(address):
                raise host.explain_pause(address)
            begun_at = time.monotonic()
            host.tries_begun_at.append(begun_at)
        try:
            yield
        except LoginRefused as refusal:
            self.note_refusal(address, refusal)
            raise
        else:
            with self._changed:
                host.note_success(address)
        finally:
            with self._changed:
                host.tries_begun_at.remove(begun_at)
                self._changed.notify_all()

    def note_refusal(self, address: str, refusal: LoginRefused) -> None:
        """Count a wrong login. Snapshots and HLS log in again and again, so one can also come between two tries."""
        if any(_login_of(address)):
            with self._changed:
                self._host_of(address).note_refusal(address, refusal)

    def _host_of(self, address: str) -> _Host:
        return self._hosts[urlsplit(address.strip()).hostname]


@functools.lru_cache(256)
def _login_of(address: str) -> _Login:
    """Find the user and the passwords, wherever the address has them. A file or a webcam has none."""
    if not is_address(address):
        return ()
    try:
        parts = urlsplit(address.strip())
    except ValueError:  # Opening it says what is wrong.
        return ()
    passwords = (part.text for part in split_secrets(address) if part.secret == "password")
    return parts.username or "", parts.password or "", *passwords
