"""The set-up page and its API, which has the only addresses that change anything."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import jinja2
import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from yoloscope.draw.look import Look
from yoloscope.errors import YoloscopeError
from yoloscope.service.access import CLAIM_PATH, SETUP_PATH
from yoloscope.service.setup.draft import Conflict
from yoloscope.service.setup.editor import Editor
from yoloscope.service.setup.edits import ChoosePassword, Edit, SaveAlert, SaveCamera
from yoloscope.service.state import ServiceState
from yoloscope.system import schema

_TEMPLATE = Path(__file__).parents[1] / "page" / "setup.html"
_MOST_BYTES = 64 * 1024
_PICTURE_PX = 1280

Body = TypeVar("Body")


class _Change(msgspec.Struct, forbid_unknown_fields=True):
    revision: str
    """That of the set-up which the user was looking at."""
    edit: Edit


class SetupRoutes:
    """`Access` has checked the password, or the one-use code, if the box has one."""

    def __init__(self, state: ServiceState, editor: Editor | None) -> None:
        """There is no `editor` without a config file."""
        self._state, self._editor = state, editor
        self._template = jinja2.Template(_TEMPLATE.read_text("utf-8"), autoescape=True)

    def routes(self) -> list[Route]:
        return [
            Route(SETUP_PATH, self._page),
            Route("/api/setup", self._overview),
            Route("/api/setup/picture", self._picture),
            Route("/api/setup/edit", self._posted(self._edit), methods=["POST"]),
            Route("/api/setup/test", self._posted(self._test), methods=["POST"]),
            Route(CLAIM_PATH, self._posted(self._claim), methods=["POST"]),
        ]

    async def _page(self, request: Request) -> Response:
        state, mode = self._state, "locked"
        if state.setup_code:
            mode = "claim"
        elif self._editor and state.config.web.password:
            mode = "edit"
        return HTMLResponse(self._template.render(box=state.config.box, mode=mode))

    def _allowed_editor(self, request: Request) -> Editor:
        """Go by what this request has proven. The box may have been given a password since it was let in."""
        wanted = "code" if request.scope["path"] == CLAIM_PATH else "password"
        if self._editor is None or request.scope["auth"] != wanted:
            raise HTTPException(403, "Changes need a config file and its password. Start the box with --setup FILE.")
        if not self._state.is_running:
            raise HTTPException(503, "The box is still loading its model. Try again in a moment.")
        return self._editor

    def _overview(self, request: Request) -> Response:
        return _json(self._allowed_editor(request).overview())

    def _picture(self, request: Request) -> Response:
        """A camera's picture to draw on: with its blur, but unmirrored, and without its lines and zones."""
        self._allowed_editor(request)
        camera = self._state.cameras.get(request.query_params.get("camera", ""))
        result = camera.log.current if camera else None
        if result is None:
            return Response(status_code=204)
        look = replace(result.look or Look(), mirror=False, regions=False, trails=False)
        return Response(replace(result, look=look).jpeg(_PICTURE_PX), media_type="image/jpeg")

    def _posted(self, answer: Callable[[Editor, bytes], object]) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            editor = self._allowed_editor(request)
            self._check_origin(request)
            body = await _body(request)
            try:
                return _json(await run_in_threadpool(answer, editor, body))
            except YoloscopeError as error:
                raise HTTPException(409 if isinstance(error, Conflict) else 400, self._worded(error)) from None

        return endpoint

    def _check_origin(self, request: Request) -> None:
        """Refuse what another site may have made the browser send, since the password would go along with it.

        A browser sends JSON to another site only if that agrees beforehand, which this box never does.
        """
        headers = request.headers
        own_hosts = headers.get("host", "").lower(), urlsplit(self._state.server.url).netloc.lower()
        if "sec-fetch-site" in headers:
            is_own = headers["sec-fetch-site"] == "same-origin"
        else:
            is_own = "origin" not in headers or headers["origin"].lower().partition("://")[2] in own_hosts
        if not is_own or headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise HTTPException(403, "Changes are taken only from this box's own page, as application/json.")

    def _worded(self, error: YoloscopeError) -> str:
        """Leave out the config file's path where a message begins with it, since the user typed into the page.

        It is not redacted: a refusal quotes no address, and a mask in what was typed would confirm a guessed secret.
        """
        file = self._state.config.file
        text = str(error).removeprefix(f"{file and file.path}, ")
        return text[:1].upper() + text[1:]

    def _edit(self, editor: Editor, body: bytes) -> object:
        change = _decoded(body, _Change)
        return editor.change(change.edit, change.revision)

    def _test(self, editor: Editor, body: bytes) -> object:
        change = _decoded(body, _Change)
        if isinstance(change.edit, SaveCamera):
            return {"text": editor.test_camera(change.edit)}
        if isinstance(change.edit, SaveAlert):
            return {"text": editor.test_alert(change.edit, change.revision)}
        raise HTTPException(400, "Only a camera or an alert can be tested.")

    def _claim(self, editor: Editor, body: bytes) -> object:
        editor.change(_decoded(body, ChoosePassword), None)
        return {}


async def _body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_BYTES:
            raise HTTPException(413, f"A change can have {_MOST_BYTES // 1024} KB at most.")
    return body


def _decoded(body: bytes, kind: type[Body]) -> Body:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise schema.complaint(error, "The change", "Correct it, and try again.") from None


def _json(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")
