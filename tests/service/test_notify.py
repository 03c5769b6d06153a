import base64
import email
import email.policy
import logging
import socketserver
import threading
from contextlib import contextmanager
from email.header import decode_header, make_header
from http.server import BaseHTTPRequestHandler

import cv2
import numpy as np
import pytest

from benchmarks.serve_rig import Hook, until
from tests.service.box import NO_CLIPS, SIZE, Scene, config_text, read, running
from yoloscope.errors import InputError


class _Ntfy(BaseHTTPRequestHandler):
    """A file comes as the body, with the texts in headers. Without one, they come as JSON."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_refused = body.startswith(b"\xff\xd8") and not self.server.takes_files
        if not is_refused:
            texts = [str(make_header(decode_header(self.headers.get(key, "")))) for key in ("X-Title", "X-Message")]
            self.server.received.append((texts, body))
        self.send_response(400 if is_refused else 200)
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *arguments):
        pass


class _Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(text, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def receiver(handler, takes_files=True):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.received, server.takes_files = [], takes_files
        server.host = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def notifying(folder, *addresses):
    return running(
        folder, top=f'{NO_CLIPS}\nalerts = [{{name = "spät <b>", region = "till", notify = {list(addresses)}}}]'
    )


def size_of(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape[1::-1]


def test_ntfy_and_mail_get_the_text_and_the_picture(tmp_path):
    with receiver(_Ntfy) as ntfy, receiver(_Mail) as mail:
        addresses = f"ntfy://{ntfy.host}/topic", f"mailto://{mail.host}?from=box@shop.test&to=me@shop.test"
        with notifying(tmp_path, *addresses) as box:
            Scene(box).walk(170, 260)
            until(lambda: ntfy.received and mail.received)
    (((title, text), picture),), (letter,) = ntfy.received, mail.received
    assert title == letter["subject"] == "spät <b>"
    assert text.startswith("person in till for 0 s, at door")
    assert "person in till for 0 s, at door" in letter.get_body(("plain",)).get_content()
    assert size_of(picture) == size_of(next(letter.iter_attachments()).get_content()) == SIZE


def test_an_ntfy_server_that_takes_no_files_still_gets_the_text(tmp_path):
    with receiver(_Ntfy, takes_files=False) as ntfy, notifying(tmp_path, f"ntfy://{ntfy.host}/topic") as box:
        Scene(box).walk(170, 260)
        until(lambda: box.webhooks[0].delivered)
        assert "without its picture" in str(box.problems())
    assert [b"person in till" in body for _, body in ntfy.received] == [True]


def test_an_alert_waits_over_a_restart_holds_up_no_other_address_and_shows_no_secret(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "apprise")
    with Hook() as down, Hook() as up:
        addresses = [hook.url.replace("http://", "json://me:hunter2@") + "/hunter2" for hook in (down, up)]
        down.status = 503
        with notifying(tmp_path, *addresses) as box:
            Scene(box).walk(170, 260)
            until(lambda: up.bodies and box.problems())
            assert box.problems()[0].startswith('The json:// receiver of the alert "spät <b>" cannot be reached')
            shown = [box.client.get(path).text for path in ("/api/status", "/api/events", "/metrics")]
        down.status = 200
        with notifying(tmp_path, *addresses) as again:
            until(lambda: again.webhooks[0].delivered)
    (late,), (prompt,) = down.bodies, up.bodies
    assert late == prompt
    assert size_of(base64.b64decode(late["attachments"][0]["base64"])) == SIZE
    stored = [file.read_bytes() for file in (tmp_path / "data").glob("yoloscope.db*")]
    assert "hunter2" not in str([shown, box.notices, box.config, stored])
    assert not logging.getLogger("apprise").propagate


def test_the_services_of_the_manual_are_accepted(tmp_path):
    addresses = [
        "ntfys://ntfy.example/topic",
        "tgram://123456789:abcdefg_hijklmnop/12345",
        f"discord://{'1' * 18}/{'t' * 64}",
        f"pover://{'u' * 30}@{'a' * 30}",
        "mailtos://me:hunter2@mail.example?to=me@shop.example",
    ]
    config, _ = read(tmp_path, config_text(top=f'alerts = [{{name = "down", when = "lost", notify = {addresses}}}]'))
    assert list(config.alerts[0].rule.notify) == addresses


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('region = "till", notify = ["hunter2"]', "address 1 of `notify`"),
        ('region = "till", notify = ["json://127.0.0.1", "tgram://hunter2"]', "address 2 of `notify`"),
        ('region = "till", notify = "nosuch://hunter2"', "address 1 of `notify`"),
        ('region = "gate", more_than = 0', "Leave `more_than` out"),
        ('region = "till", more_than = -1', "more_than"),
        ('region = "till", cooldown = -1', "cooldown"),
        ('region = "till", when = "lost"', "Leave `region` out"),
        ('when = "found"', "when"),
        ("seconds = 1", "has no `region`"),
    ],
    ids=range(9),
)
def test_a_rule_that_cannot_work_is_refused_without_its_address(tmp_path, keys, words):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, config_text(top=f'alerts = [{{name = "late", {keys}}}]'))
    assert words in str(refusal.value) and "hunter2" not in str(refusal.value)
