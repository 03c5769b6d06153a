"""Proxies, certificates and rate limits, with servers on loopback."""

import base64
import os
import socket

import pytest

from tests.support import self_signed
from yoloscope.catalog.resolving import resolve
from yoloscope.errors import YoloscopeError

MODEL, ROUTE = "yolo26x-seg", "/mirror/yolo26x-seg.onnx"  # it has no hash, so any bytes will do


@pytest.fixture
def proxy(server, serve, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    proxy = serve()
    server.routes[ROUTE], proxy.routes[server.url + ROUTE] = b"direct", b"proxied"
    return proxy


@pytest.mark.parametrize(
    ("variables", "way"),
    [
        ({"HTTP_PROXY": "http://{}"}, b"proxied"),
        ({"ALL_PROXY": "{}"}, b"proxied"),
        ({"HTTP_PROXY": "http://{}", "NO_PROXY": "localhost, 127.0.0.1"}, b"direct"),
        ({"HTTP_PROXY": "http://{}", "ALL_PROXY": "socks5://{}"}, b"proxied"),
    ],
)
def test_the_proxy_variables_are_obeyed(proxy, monkeypatch, variables, way):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(f"127.0.0.1:{proxy.server_port}"))
    assert resolve(MODEL).path.read_bytes() == way


@pytest.mark.parametrize("value", ["ftp://me:secret@127.0.0.1:{}", "http://me:secret@127.0.0.1:{}x"])
def test_a_malformed_proxy_is_named_without_its_password_and_not_bypassed(server, proxy, monkeypatch, value):
    monkeypatch.setenv("HTTP_PROXY", value.format(proxy.server_port))
    with pytest.raises(YoloscopeError, match=r"(?s)proxy.*cannot be used.*HTTP_PROXY") as failure:
        resolve(MODEL)
    assert ("secret" in str(failure.value), server.requests) == (False, [])


def test_a_proxy_that_wants_a_password_says_how_to_give_it(server, proxy, monkeypatch):
    def guarded(handler):
        known = handler.headers.get("Proxy-Authorization") == "Basic " + base64.b64encode(b"me:secret").decode()
        handler.begin(2, 200 if known else 407)
        handler.wfile.write(b"ok")

    proxy.routes[server.url + ROUTE] = guarded
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    with pytest.raises(YoloscopeError, match=r"(?s)407.*name:password@"):
        resolve(MODEL)
    monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:secret@"))
    assert resolve(MODEL).path.read_bytes() == b"ok"


def test_a_company_certificate_is_trusted_once_it_is_named(serve, tmp_path, monkeypatch):
    context, certificate, key = self_signed(tmp_path)
    secure = serve(context)
    secure.routes[ROUTE] = b"weights"
    with pytest.raises(YoloscopeError, match="SSL_CERT_FILE"):
        resolve(MODEL, mirror=secure.url + "/mirror")
    monkeypatch.setenv("SSL_CERT_FILE", str(key))
    with pytest.raises(YoloscopeError, match="SSL_CERT_FILE cannot be read"):
        resolve(MODEL, mirror=secure.url + "/mirror")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert resolve(MODEL, mirror=secure.url + "/mirror").path.read_bytes() == b"weights"


def test_the_host_that_fails_after_a_redirect_is_the_one_named(server, serve):
    storage = serve()
    server.routes[ROUTE], storage.routes["/blob"] = storage.url + "/blob", 403
    with pytest.raises(YoloscopeError, match=f"{storage.server_port} answered HTTP 403"):
        resolve(MODEL)
    storage.routes["/blob"] = lambda handler: handler.connection.shutdown(socket.SHUT_RDWR)
    with pytest.raises(YoloscopeError, match=f"{storage.server_port} cannot be reached"):
        resolve(MODEL)


def test_a_rate_limit_is_reported(server):
    server.routes[ROUTE] = 429
    with pytest.raises(YoloscopeError, match=r"(?s)too many requests.*Try again later"):
        resolve(MODEL)
