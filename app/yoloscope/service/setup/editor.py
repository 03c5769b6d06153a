"""Carries out what the page asks for: an edit, or a test of a camera or an alert that is not saved yet."""

import time
from contextlib import ExitStack, closing
from typing import Any

from yoloscope.errors import InputError, Notice, YoloscopeError
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.service.cameras import open_as_camera
from yoloscope.service.config import ServiceConfig
from yoloscope.service.deliveries import Destination, receivers_of
from yoloscope.service.reloading import Reloader
from yoloscope.service.setup.draft import Conflict, Draft
from yoloscope.service.setup.edits import ChoosePassword, Edit, SaveAlert, SaveCamera
from yoloscope.service.setup.overview import overview
from yoloscope.service.sinks.delivery import NotDelivered
from yoloscope.service.sinks.event_log import LoggedEvent
from yoloscope.service.state import ServiceState
from yoloscope.sources.address import is_address
from yoloscope.sources.redaction import secrets_checkpoint, source_name
from yoloscope.sources.source import Source

_TEST_SECONDS = 10.0
_TEST_PICTURE_PX = 1280


class Editor:
    """Its calls block, and any thread may make them. Each refuses with a `YoloscopeError`."""

    def __init__(self, state: ServiceState, reloader: Reloader, supervisor: Supervisor) -> None:
        self._state, self._reloader, self._supervisor = state, reloader, supervisor

    def overview(self) -> dict[str, Any]:
        with self._reloader.lock:
            return overview(self._state, self._reloader.revision)

    def change(self, edit: Edit | ChoosePassword, revision: str | None) -> dict[str, Any]:
        """Save and apply an edit that was made for this `revision`, and give the overview after it."""
        with self._reloader.lock, ExitStack() as unless_saved:
            draft, config = self._drafted(edit, revision, unless_saved)

            def save() -> None:
                draft.save()
                unless_saved.pop_all()

            self._reloader.adopt(config, save)
            self._state.notify(Notice("The set-up was changed from the page."))
            return self.overview()

    def _drafted(
        self, edit: Edit | ChoosePassword, revision: str | None, ending: ExitStack
    ) -> tuple[Draft, ServiceConfig]:
        """Make an edit without saving it. Its new secrets are masked in messages only until `ending` closes."""
        reloader = self._reloader
        reloader.catch_up()
        if reloader.problem:
            raise InputError("The config file has a mistake, and saving would replace that edit.", "Correct it first.")
        if revision not in (None, reloader.revision):
            raise Conflict
        assert self._state.config.file
        draft = Draft(self._state.config.file)
        edit.make(draft, self._state)
        draft.drop_unused_secrets()
        ending.callback(secrets_checkpoint())
        return draft, reloader.file.parse(draft.text, draft.secrets)

    def test_camera(self, edit: SaveCamera) -> str:
        """Connect once, within the limit on wrong logins. It gives no picture, since nothing would blur that."""
        state, address = self._state, edit.source(self._state)
        assert state.config.file
        camera = state.cameras.get(edit.camera or "")
        config = camera.pipeline.config if camera else state.config.file.shared
        # Only the camera may judge a typed address or login. A match here would confirm a guess, past that limit.
        is_typed = is_address(address) and bool(edit.address.strip() or edit.user or edit.password)
        if camera and camera.source and camera.status == "ok" and address == config.source and not is_typed:
            return _described(camera.source)  # A webcam cannot be opened twice.
        with closing(Pipeline(config.without_geometry().but(source=address))) as pipeline:
            pipeline.opener = open_as_camera
            try:
                self._supervisor.connect(pipeline)
                assert pipeline.source
                _await_picture(pipeline.source)
            except YoloscopeError as error:
                raise InputError(_without_address(error.cause, address), error.remedy) from None
            return _described(pipeline.source)

    def test_alert(self, edit: SaveAlert, revision: str) -> str:
        """Send a message to each of the alert's addresses, with its camera's picture as the page shows it."""
        state = self._state
        with self._reloader.lock, ExitStack() as ending:  # No receiver's failure quotes its address.
            _, config = self._drafted(edit, revision, ending)
        keys = list(dict.fromkeys(alert.rule.key for alert in config.alerts))
        key = keys[-1 if edit.place is None else edit.place]
        alert = next(alert for alert in config.alerts if alert.rule.key == key)
        destinations = receivers_of(alert.rule, state).values()
        if not destinations:
            raise InputError("This alert has no address to send to.", "Give one under “Send to”.")
        camera, now = state.cameras.get(alert.camera), state.clock.now()
        result = camera.log.current if camera else None
        picture = state.store.add_picture(result.jpeg(_TEST_PICTURE_PX), now) if result else None
        event = LoggedEvent(0, alert.camera, now, "alert", alert=alert.rule.name, thumbnail=picture, reason="test")
        outcomes = [(destination, *_sent(destination, event)) for destination in destinations]
        remarks = [f"The {destination.name} {remark}." for destination, _, remark in outcomes if remark]
        if not all(is_sent for _, is_sent, _ in outcomes):
            raise InputError(" ".join(remarks), "Check the address.")
        if not picture:
            remarks.append("It has no picture, since the camera gives none.")
        return " ".join(["The test was sent.", *remarks])


def _sent(destination: Destination, event: LoggedEvent) -> tuple[bool, str | None]:
    """Say whether it arrived, and what went wrong. Some services take no files, so the text is also tried alone."""
    try:
        return True, destination.receiver.send(event)
    except NotDelivered as failure:
        if event.thumbnail and failure.kind == "failed" and _sent(destination, event._replace(thumbnail=None))[0]:
            return True, "took it only without its picture"
        return False, failure.cause


def _await_picture(source: Source) -> None:
    deadline = time.monotonic() + _TEST_SECONDS
    while time.monotonic() < deadline:
        if source.wait(0.2) and source.poll():
            return
    raise InputError(f"It answers, but has sent no picture in {_TEST_SECONDS:g} s.", "Try another of its streams.")


def _described(source: Source) -> str:
    size = f" of {source.size[0]}x{source.size[1]}" if source.size else ""
    return f"It works, and gives pictures{size}."


def _without_address(text: str, address: str) -> str:
    text = text.replace(source_name(address), "the camera") if "://" in address else text
    return text[:1].upper() + text[1:]
