"""Who may see the page: the `Host` that they ask for, and the password or the one-use code."""

import asyncio
import base64
import hashlib
import hmac
import re
import secrets
import socket
from collections import Counter
from collections.abc import Mapping

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from yoloscope.service.config import Web, is_loopback
from yoloscope.service.state import ServiceState

SETUP_PATH, CLAIM_PATH = "/setup", "/api/setup/password"
WRONG_GUESS_SECONDS = 1.0
_CODE_LETTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"
"""None that looks like another. Twelve of them are 58 bits."""
_MOST_WAITING, _MOST_WAITING_EACH = 256, 32
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^\s:/@\[\]]+?)\.?)(?::[0-9]*)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def new_code() -> str:
    return "-".join("".join(secrets.choice(_CODE_LETTERS) for _ in range(4)) for _ in range(3))


class Access:
    """ASGI middleware round every address.

    Each client's passwords are checked one at a time, and a wrong one takes a second, so guessing in parallel is no
    quicker. A browser that has given the right one gets a cookie with which to skip that queue, and nothing more.
    The scope's `auth` says what a request has proven: "password", "code" or None.
    """

    def __init__(self, app: ASGIApp, state: ServiceState) -> None:
        self._app, self._state = app, state
        self._follow(state.config.web)
        self._turns: dict[str, asyncio.Lock] = {}
        self._waiting: Counter[str] = Counter()

    def _follow(self, web: Web) -> None:
        own = socket.gethostname().lower()
        self._web = web
        self._hosts = {own, f"{own.partition('.')[0]}.local", web.host, *web.hosts}
        self._digest = _digest(web.password.encode(errors="surrogateescape")) if web.password else None
        self._cookie, self._token = f"yoloscope-{web.port}", secrets.token_hex(16)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        code = self._state.setup_code  # Read first, since it is dropped only after the password is set.
        if self._state.config.web != self._web:
            self._follow(self._state.config.web)
        scope["auth"] = None
        request, headers = HTTPConnection(scope), dict(_HEADERS)
        refusal: Response | None = None
        if not self._is_ours(request):
            text = "This box does not answer to that name. If it should, add it to `hosts` under [web]."
            refusal = PlainTextResponse(text, 400)
        elif self._digest and scope["path"] != "/healthz":
            is_known = hmac.compare_digest(request.cookies.get(self._cookie, "").encode(), self._token.encode())
            token = self._token
            refusal = await self._check_password(request, is_known)
            scope["auth"] = "password"
            if not (refusal or is_known):
                headers["Set-Cookie"] = f"{self._cookie}={token}; Path=/; HttpOnly; SameSite=Strict"
        elif code and scope["path"] == CLAIM_PATH:
            refusal = await self._check_code(request, code)
            scope["auth"] = "code"
        elif code and not (scope["path"] in (SETUP_PATH, "/healthz") or scope["path"].startswith("/static/")):
            refusal = PlainTextResponse("This box has no password yet. Choose one at /setup.", 403)
            if scope["path"] == "/":
                refusal = RedirectResponse(SETUP_PATH.removeprefix("/"))
        await (refusal or self._app)(scope, receive, _with_headers(send, headers))

    def _is_ours(self, request: HTTPConnection) -> bool:
        """Another site can point its own name at this box, and so have the owner's browser read the page for it."""
        match = _HOST.fullmatch(request.headers.get("host", "").lower())
        host = (match[1] or match[2]) if match else ""
        return host in self._hosts or is_loopback(host) or host == request.scope["server"][0].removeprefix("::ffff:")

    async def _check_password(self, request: HTTPConnection, is_known: bool) -> Response | None:
        challenge = {"WWW-Authenticate": 'Basic realm="yoloscope", charset="UTF-8"'}
        refusal = PlainTextResponse("This needs the password, with any user name.", 401, challenge)
        given = request.headers.get("authorization")
        if not given:
            return refusal
        is_right = hmac.compare_digest(_digest(_password_in(given)), self._digest or b"")
        if is_right and is_known:
            return None
        return await self._answer_guess(request, is_right, refusal)

    async def _check_code(self, request: HTTPConnection, code: str) -> Response | None:
        given, wanted = (re.sub(r"[\s-]", "", each).upper() for each in (request.headers.get("x-setup-code", ""), code))
        is_right = hmac.compare_digest(_digest(given.encode()), _digest(wanted.encode()))
        refusal = PlainTextResponse("That is not the code which the box printed at its last start.", 403)
        return await self._answer_guess(request, is_right, refusal)

    async def _answer_guess(self, request: HTTPConnection, is_right: bool, refusal: Response) -> Response | None:
        """Wait for the client's turn, and longer for a wrong guess. None lets it in."""
        client = request.client.host if request.client else ""
        if self._waiting[client] >= _MOST_WAITING_EACH or self._waiting.total() >= _MOST_WAITING:
            return PlainTextResponse("Too many wrong passwords. Try again in a minute.", 429, {"Retry-After": "60"})
        self._waiting[client] += 1
        try:
            async with self._turns.setdefault(client, asyncio.Lock()):
                if not is_right:
                    await asyncio.sleep(WRONG_GUESS_SECONDS)
        finally:
            self._waiting[client] -= 1
            if not self._waiting[client]:
                del self._waiting[client], self._turns[client]
        return None if is_right else refusal


def _digest(password: bytes) -> bytes:
    """So that comparing takes as long for a guess of any length."""
    return hashlib.sha256(password).digest()


def _password_in(authorization: str) -> bytes:
    scheme, _, login = authorization.partition(" ")
    try:
        return base64.b64decode(login).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def _with_headers(send: Send, headers: Mapping[str, str]) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            own = MutableHeaders(scope=message)
            for name, value in headers.items():
                own.setdefault(name, value)
        await send(message)

    return sending
