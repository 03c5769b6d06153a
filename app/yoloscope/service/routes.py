"""The page and its API. Every address here only reads."""

import asyncio
import codecs
import math
import re
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import jinja2
import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from yoloscope.errors import InputError, Notice
from yoloscope.pipeline.health import describe
from yoloscope.regions import Line
from yoloscope.service.cameras import Camera
from yoloscope.service.history import CountQuery
from yoloscope.service.live_view import POLL_SECONDS, PictureSize
from yoloscope.service.metrics import registry_for
from yoloscope.service.sinks.database import DatabaseUnreadable
from yoloscope.service.sinks.periods import Span
from yoloscope.service.state import ServiceState
from yoloscope.sinks.media.cutting import as_recording, cut
from yoloscope.sinks.media.encoder import has_fragment
from yoloscope.sinks.records.counts import ALL_CLASSES, COLUMNS, CountRow, cells
from yoloscope.sinks.records.jsonl_csv import csv_text
from yoloscope.system.folders import ASSETS

MOST_EVENTS = 1000
_PAGE = Path(__file__).with_name("page")
_STATIC = {
    **{path.name: (path, "text/css") for path in _PAGE.glob("*.css")},
    "icon.svg": (ASSETS / "icon.svg", "image/svg+xml"),
    **{path.name: (path, "text/javascript") for path in _PAGE.glob("*.js")},
}
_BOUNDARY = "yoloscope-picture-5f1c9a7e"
_WAIT_SECONDS = 2.0
_CHUNK_BYTES = 2**18
_EXCERPT_SECONDS = 20
_TILES_A_SECOND = 16
"""For one page, over all its tiles, whose pictures come together. More would take a small box's time from counting."""

Choice = TypeVar("Choice", bound=str)


class _UncancelledResponse(StreamingResponse):
    """For content that ends by itself, also when the viewer has gone.

    Starlette would cancel it. The cancellation's traceback is a cycle, and keeps the pictures in its frames until
    Python's next full collection, which may be hours away.
    """

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.stream_response(send)


class Routes:
    """Those that use the database are plain functions, which Starlette runs on its threads."""

    def __init__(self, state: ServiceState) -> None:
        self._state = state
        self._registry = registry_for(state)
        self._template = jinja2.Template((_PAGE / "index.html").read_text("utf-8"), autoescape=True)

    def app(self, more: Sequence[Route] = ()) -> Starlette:
        routes = [
            Route("/", self._page),
            Route("/static/{name}", self._static),
            Route("/api/cameras", self._cameras),
            Route("/api/cameras/{name:path}/snapshot.jpg", self._snapshot),
            Route("/api/cameras/{name:path}/stream.mjpg", self._stream),
            Route("/api/pictures", self._pictures),
            Route("/api/status", self._status),
            Route("/api/events", self._events),
            Route("/api/regions", lambda request: _json(self._state.history.counted_regions())),
            Route("/api/counts", self._counts),
            Route("/clips/{name:path}", self._media),
            Route("/thumbnails/{name:path}", self._media),
            Route("/healthz", self._health),
            Route("/metrics", self._metrics),
            *more,
        ]
        return Starlette(routes=routes, exception_handlers={DatabaseUnreadable: _unreadable, Exception: self._failed})

    def _failed(self, request: Request, error: Exception) -> Response:
        self._state.notify(Notice(f"A request to the page failed. {describe(error)}", "warning"))
        return PlainTextResponse("The box could not answer. Its log says why.", 500)

    async def _page(self, request: Request) -> Response:
        return HTMLResponse(self._template.render(box=self._state.config.box, cameras=list(self._state.cameras)))

    async def _static(self, request: Request) -> Response:
        found = _STATIC.get(request.path_params["name"])
        if not found:
            raise HTTPException(404)
        return FileResponse(found[0], media_type=found[1])

    async def _health(self, request: Request) -> Response:
        """Say whether the box itself works, whatever its cameras and its broker do. Anybody may ask."""
        state = self._state
        if not state.is_running:
            return PlainTextResponse("starting", 503)
        has_failed_thread = any(worker.failure for worker in state.workers)
        has_failing_camera = any(camera.is_failing for camera in state.cameras.values())
        if state.database.problem or has_failed_thread or has_failing_camera:
            return PlainTextResponse("failing", 503)
        return PlainTextResponse("ok")

    def _metrics(self, request: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _status(self, request: Request) -> Response:
        now = datetime.fromtimestamp(self._state.clock.now()).astimezone().isoformat(timespec="seconds")
        return _json({"box": self._state.config.box, "time": now, "problems": self._state.problems()})

    async def _cameras(self, request: Request) -> Response:
        return _json([_camera_record(camera) for camera in self._state.cameras.values()])

    def _camera(self, name: str) -> Camera:
        if name not in self._state.cameras:
            raise HTTPException(404, "There is no such camera.")
        return self._state.cameras[name]

    async def _snapshot(self, request: Request) -> Response:
        camera, deadline = self._camera(request.path_params["name"]), time.monotonic() + _WAIT_SECONDS
        picture = await camera.view.picture("full")
        while picture is None:
            if camera.log.latest or time.monotonic() > deadline:
                raise HTTPException(503, "The camera gives no picture.")
            await asyncio.sleep(POLL_SECONDS)
            picture = await camera.view.picture("full")
        return Response(picture.data, media_type="image/jpeg")

    async def _stream(self, request: Request) -> Response:
        name = self._camera(request.path_params["name"]).log.name

        async def parts() -> AsyncIterator[bytes]:
            """A viewer that is slow to take one picture gets the newest next."""
            stamp = None
            yield f"--{_BOUNDARY}\r\n".encode()
            while request.method == "GET" and not (self._state.server.is_closing or await request.is_disconnected()):
                camera = self._state.cameras.get(name)  # An edit of the config may replace or remove it.
                if camera is None:
                    return
                picture = await camera.view.picture("full")
                if picture and picture.stamp != stamp:
                    stamp = picture.stamp
                    yield _part(f"Content-Length: {len(picture.data)}", picture.data) + b"\r\n"
                await asyncio.sleep(POLL_SECONDS)

        return _UncancelledResponse(parts(), media_type=f"multipart/x-mixed-replace; boundary={_BOUNDARY}")

    async def _pictures(self, request: Request) -> Response:
        """Any number of cameras over one connection. `seen` lists PLACE:STAMP, and newer pictures come back."""
        sizes: tuple[PictureSize, ...] = "small", "medium", "full"
        size, seen = _choice(request, "size", sizes), request.query_params.get("seen", "")
        stamps = {int(place): int(stamp) for place, stamp in re.findall(r"([0-9]{1,3}):([0-9]{1,20})", seen)}
        views = {place: each.view for place, each in enumerate(self._state.cameras.values()) if place in stamps}
        deadline = time.monotonic() + _WAIT_SECONDS
        step = min(1, max(0.2, len(views) / _TILES_A_SECOND)) if len(views) > 1 else POLL_SECONDS
        while time.monotonic() < deadline and not self._state.server.is_closing:
            await asyncio.sleep(step - time.monotonic() % step)  # All viewers in step, so that they share pictures.
            pictures = {place: await view.picture(size) for place, view in views.items()}
            parts = [
                _part(f'Content-Disposition: form-data; name="{place}"; filename="{picture.stamp}"', picture.data)
                for place, picture in pictures.items()
                if picture and picture.stamp != stamps[place]
            ]
            if parts:
                body = f"--{_BOUNDARY}\r\n".encode() + b"\r\n".join(parts) + b"--\r\n"
                return Response(body, media_type=f"multipart/form-data; boundary={_BOUNDARY}")
        return Response(status_code=204)

    def _chosen_camera(self, request: Request) -> str | None:
        name = request.query_params.get("camera") or None
        if name and not self._state.history.knows(name):
            raise HTTPException(404, "There is no such camera.")
        return name

    def _events(self, request: Request) -> Response:
        limit, before_id = _number(request, "limit", MOST_EVENTS), _number(request, "before", 2**62)
        only_alerts = _choice(request, "alerts", ("false", "true")) == "true"
        camera, since, until = self._chosen_camera(request), _time(request, "since"), _time(request, "until")
        limit = 100 if limit is None else limit
        return _json(self._state.history.events(camera, since, until, before_id, limit, only_alerts=only_alerts))

    def _counts(self, request: Request) -> Response:
        spans: tuple[Span, ...] = "hour", "day", "15min"
        span, since, until = _choice(request, "by", spans), _time(request, "since"), _time(request, "until")
        region, label = (request.query_params.get(key) or None for key in ("region", "class"))
        if label is None and _choice(request, "together", ("false", "true")) == "true":
            label = ALL_CLASSES
        pieces = self._state.history.counts(CountQuery(span, self._chosen_camera(request), region, label), since, until)
        if _choice(request, "format", ("json", "csv")) == "json":
            return StreamingResponse(_json_list(pieces), media_type="application/json")
        download = {"Content-Disposition": f'attachment; filename="counts-by-{span}.csv"'}
        return StreamingResponse(_csv(pieces), headers=download, media_type="text/csv")

    def _media(self, request: Request) -> Response:
        store, name = self._state.store, request.scope["path"].removeprefix("/")
        kept = {"Cache-Control": "private, max-age=3600"}
        picture = store.recent_picture(name)
        if picture:
            return Response(picture, headers=kept, media_type="image/jpeg")
        path = store.path_of(name)
        if not path:
            raise HTTPException(404, "There is no such file. It may have been deleted for its age, or to make room.")
        if path.suffix == ".jpg":
            return FileResponse(path, headers=kept, media_type="image/jpeg")
        if "excerpt" in request.query_params:
            return _excerpt(path, _number(request, "excerpt", 86_400) or 0)
        if "range" in request.headers or request.method == "HEAD":
            return FileResponse(path, media_type="video/mp4")
        size = path.stat().st_size
        headers = {"Content-Length": str(size), "Accept-Ranges": "bytes"}
        return _UncancelledResponse(_first_bytes(path, size), headers=headers, media_type="video/mp4")


def _excerpt(path: Path, start: int) -> Response:
    """Answer with some seconds of a clip that has no index yet, as a file with one. Other clips need none."""
    if not has_fragment(path):
        return Response(status_code=204)
    with tempfile.TemporaryDirectory() as folder:
        excerpt = Path(folder, "excerpt.mp4")
        try:
            cut(as_recording(str(path)), start, start + _EXCERPT_SECONDS, excerpt)
        except InputError:
            raise HTTPException(404, "It has no pictures of that moment.") from None
        return Response(excerpt.read_bytes(), media_type="video/mp4")


def _unreadable(request: Request, error: Exception) -> Response:
    return PlainTextResponse(f"{error}.", 503)


def _camera_record(camera: Camera) -> dict[str, Any]:
    log, status, problems = camera.log, camera.status, camera.problems()
    return {
        "name": log.name,
        "status": status,
        "fps": round(camera.pipeline.stats.fps, 1) if status == "ok" else 0.0,
        "counts": log.counts(),
        "watched_today": log.is_watched_today,
        "zones": [region.name for region in log.regions if not isinstance(region, Line)],
        "problem": problems[0] if problems else None,
        "problems": problems,
        "starting": log.latest is None and not problems,
    }


def _part(header: str, jpeg: bytes) -> bytes:
    """It ends with the boundary, for which a browser waits before it shows the picture."""
    return f"Content-Type: image/jpeg\r\n{header}\r\n\r\n".encode() + jpeg + f"\r\n--{_BOUNDARY}".encode()


def _first_bytes(path: Path, size: int) -> Iterator[bytes]:
    """A clip may still be growing."""
    with path.open("rb") as file:
        for start in range(0, size, _CHUNK_BYTES):
            yield file.read(min(_CHUNK_BYTES, size - start))


def _json(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


def _json_list(pieces: Iterable[list[CountRow]]) -> Iterator[bytes]:
    opening = b"["
    for piece in filter(None, pieces):
        yield opening + msgspec.json.encode(piece)[1:-1]
        opening = b","
    yield b"[]" if opening == b"[" else b"]"


def _csv(pieces: Iterable[list[CountRow]]) -> Iterator[str]:
    yield codecs.BOM_UTF8.decode() + csv_text([COLUMNS])
    for piece in pieces:
        yield csv_text(map(cells, piece))


def _choice(request: Request, key: str, choices: Sequence[Choice]) -> Choice:
    """The first is the default."""
    given = request.query_params.get(key) or choices[0]
    if given not in choices:
        raise HTTPException(400, f"`{key}` must be {' or '.join(choices)}.")
    return choices[choices.index(given)]


def _number(request: Request, key: str, most: int) -> int | None:
    given = request.query_params.get(key)
    if not given:
        return None
    if not re.fullmatch(r"[0-9]{1,30}", given):
        raise HTTPException(400, f"`{key}` must be a whole number.")
    return min(int(given), most)


def _time(request: Request, key: str) -> float | None:
    given = request.query_params.get(key)
    if not given:
        return None
    try:
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", given) and math.isfinite(float(given)):
            return float(given)
        # In a query, the plus of an offset that was not escaped arrives as a space.
        return datetime.fromisoformat(re.sub(r"(?<=:[0-9]{2})(\.[0-9]+)? ", r"\1+", given)).timestamp()
    except (ValueError, OverflowError, OSError):
        text = f"`{key}` must be a time such as 2026-12-31 or 2026-12-31T09:00, or seconds since 1970."
        raise HTTPException(400, text) from None
