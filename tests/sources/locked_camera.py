"""A camera on loopback that speaks HTTP and RTSP, and counts the wrong logins that would lock a real one."""

import base64
import hashlib
import socketserver
import threading
from contextlib import suppress
from http.client import parse_headers
from urllib.request import parse_http_list, parse_keqv_list

BASIC = 'Basic realm="cam"'
MD5 = 'Digest realm="cam", nonce="n", algorithm="MD5"'
SHA_256 = 'Digest realm="cam", nonce="n", algorithm=SHA-256'


class LockedCamera(socketserver.ThreadingTCPServer):
    """`pages` are served over HTTP to the user `viewer`, who may also give the password in the query."""

    daemon_threads = True

    def __init__(self, *challenges):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.challenges = challenges
        self.password = "hunter2"
        self.pages = {}
        self.wrong_logins = 0
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def url(self, scheme, path, login="viewer:hunter2@"):
        return f"{scheme}://{login}127.0.0.1:{self.server_address[1]}{path}"

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def accepts(self, method, target, authorization):
        if "password=" in target:
            return target.endswith(f"password={self.password}")
        scheme, _, value = authorization.partition(" ")
        if scheme == "Basic":
            return BASIC in self.challenges and base64.b64decode(value).decode() == f"viewer:{self.password}"
        fields = parse_keqv_list(parse_http_list(value))
        secret, request = _md5(f"viewer:cam:{self.password}"), _md5(f"{method}:{fields['uri']}")
        return fields["response"] == _md5(f"{secret}:n:{request}")


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            for line in self.rfile:
                method, target, protocol = line.decode().split()
                self.answer(method, target, protocol, parse_headers(self.rfile))
                if protocol.startswith("HTTP"):
                    return

    def answer(self, method, target, protocol, headers):
        camera, authorization = self.server, headers.get("Authorization", "")
        is_login = bool(authorization) or "password=" in target
        is_accepted = is_login and camera.accepts(method, target, authorization)
        camera.wrong_logins += is_login and not is_accepted
        status, lines, body = "200 OK", [f"CSeq: {headers['CSeq']}"], b""
        if is_accepted:
            body = camera.pages[target.partition("?")[0]]
        elif camera.challenges:
            status = "401 Unauthorized"
            lines += [f"WWW-Authenticate: {challenge}" for challenge in camera.challenges]
        else:
            body = b'[{"cmd": "Snap", "code": 1, "error": {"rspCode": -7}}]'
        self.wfile.write("\r\n".join([f"{protocol} {status}", *lines, "Connection: close", "", ""]).encode())
        for chunk in body() if callable(body) else [body]:
            self.wfile.write(chunk)


def _md5(text):
    return hashlib.md5(text.encode()).hexdigest()
