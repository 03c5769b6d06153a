"""Keeps wrong passwords from locking this machine out of a camera."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from yoloscope.errors import Cancelled, LoginRefused
from yoloscope.sources.address import is_address, split_secrets

MOST_REFUSALS = 3
"""Hikvision blocks an address for half an hour after 5 to 7 wrong logins, and Dahua locks the account."""
PAUSE_SECONDS = 3600.0
_PROOF_SECONDS = 10.0
"""For so long after a login has worked, any number of cameras may use it at once."""
_WAKE_SECONDS = 0.2

_Login = tuple[str, ...]


class LoginsPaused(LoginRefused):
    """The host has refused so many logins that none is sent for now."""


@dataclass
class _Host:
    refusals: int = 0
    refused_at: float = 0.0
    refusal: LoginRefused | None = None
    tries_under_way: int = 0
    refused_logins: set[_Login] = field(default_factory=set)
    proven_at: dict[_Login, float] = field(default_factory=dict)
    accepted: dict[str, _Login] = field(default_factory=dict)
    """The addresses that have opened. A channel that the account may not see does not hold these up."""

    def is_paused(self, address: str, login: _Login) -> bool:
        if address in self.accepted or login not in self.refused_logins:
            return False
        return self.refusals >= MOST_REFUSALS and time.monotonic() - self.refused_at < PAUSE_SECONDS

    def has_room(self, login: _Login) -> bool:
        """Whether one more try may start. Those under way may all be refused yet."""
        is_proven = time.monotonic() - self.proven_at.get(login, -_PROOF_SECONDS) < _PROOF_SECONDS
        return is_proven or self.tries_under_way < max(1, MOST_REFUSALS - self.refusals)

    def note_success(self, address: str, login: _Login) -> None:
        if login in self.refused_logins and address not in self.accepted:
            self.refused_logins.remove(login)
            self.refusals = self.refusals if self.refused_logins else 0
        self.accepted[address], self.proven_at[login] = login, time.monotonic()

    def note_refusal(self, address: str, login: _Login, refusal: LoginRefused) -> None:
        self.refusals, self.refused_at, self.refusal = self.refusals + 1, time.monotonic(), refusal
        self.refused_logins.add(login)
        self.proven_at.pop(login, None)
        if address in self.accepted:  # The camera's password has been changed.
            self.accepted = {other: its for other, its in self.accepted.items() if its != login}


class Logins:
    """Allows three wrong logins for each host, and then one an hour. A password that is new there gets its try."""

    def __init__(self) -> None:
        self._hosts: defaultdict[str, _Host] = defaultdict(_Host)
        self._changed = threading.Condition()

    @contextmanager
    def attempt(self, address: str, stopping: threading.Event) -> Iterator[None]:
        """Wrap one try at connecting. Raises `LoginsPaused` in place of a try that must not be made."""
        name, login = _host_and_login(address)
        if not any(login):
            yield
            return
        with self._changed:
            host = self._hosts[name]
            while not (host.has_room(login) or stopping.is_set()):
                self._changed.wait(_WAKE_SECONDS)
            if stopping.is_set():
                raise Cancelled
            if host.refusal and host.is_paused(address, login):
                raise _paused(host.refusal)
            host.tries_under_way += 1
        try:
            yield
        except LoginRefused as refusal:
            with self._changed:
                host.note_refusal(address, login, refusal)
            raise
        else:
            with self._changed:
                host.note_success(address, login)
        finally:
            with self._changed:
                host.tries_under_way -= 1
                self._changed.notify_all()


def _host_and_login(address: str) -> tuple[str, _Login]:
    """The login is the user and the passwords, wherever the address has them. A file or a webcam has none."""
    if not is_address(address):
        return "", ()
    try:
        parts = urlsplit(address.strip())
    except ValueError:  # Opening it says what is wrong.
        return "", ()
    passwords = (part.text for part in split_secrets(address) if part.secret == "password")
    return parts.hostname or "", (parts.username or "", parts.password or "", *passwords)


def _paused(refusal: LoginRefused) -> LoginsPaused:
    cause = f"Its host has refused {MOST_REFUSALS} logins, so it is tried only once an hour, to avoid a lock-out."
    return LoginsPaused(cause, f"{refusal.remedy} A new password, or a new start, is tried at once.")
