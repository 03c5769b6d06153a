"""The listening socket, and the thread that answers on it."""

import asyncio
import errno
import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from yoloscope.errors import InputError
from yoloscope.service.config import Web


class WebServer:
    """It takes the port when it is made, so that a port in use is found before anything else starts."""

    def __init__(self, web: Web) -> None:
        family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
        host = f"[{web.host}]" if ":" in web.host else web.host
        try:
            self._socket = socket.create_server((web.host, web.port), family=family, dualstack_ipv6=web.host == "::")
        except (OSError, ValueError) as error:
            causes = {errno.EADDRINUSE: "that port is in use", errno.EACCES: "this user may not take that port"}
            cause = causes.get(getattr(error, "errno", 0), "this box has no such address")
            remedy = "Choose another with `listen` under [web], or with --listen."
            raise InputError(f"Cannot listen on {host}:{web.port}: {cause}.", remedy) from None
        # Connections inherit it. asyncio sets it only on sockets of its own, and without it each answer waits 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = socket.gethostname() if web.host in ("0.0.0.0", "::") else host
        self.port: int = self._socket.getsockname()[1]
        self.public_url = web.url
        self._own_url = f"http://{shown}:{self.port}"
        self.is_closing = False
        """Answers that never end by themselves look at this."""
        self._running: tuple[uvicorn.Server, threading.Thread] | None = None

    @property
    def url(self) -> str:
        return self.public_url or self._own_url

    def start(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,  # Or a guesser could name a new address with each try.
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=self._serve, args=[server], name="web", daemon=True)
        self._running = server, thread
        thread.start()

    def _serve(self, server: uvicorn.Server) -> None:
        # Windows's default loop closes the listening socket when a client resets its connection early.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(server.serve([self._socket]))

    @property
    def has_died(self) -> bool:
        return self._running is not None and not self._running[1].is_alive() and not self.is_closing

    def close(self) -> None:
        self.is_closing = True
        if self._running:
            self._running[0].should_exit = True
            self._running[1].join(3)
        self._socket.close()
