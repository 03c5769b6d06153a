"""Set-up in a real browser: with a finger on a phone's screen, and with a mouse on a desktop's."""

import base64
import re
import tomllib
from contextlib import ExitStack, contextmanager

import av
import pytest
from playwright.sync_api import expect

from benchmarks.serve_rig import Hook, MediaMtx, Served, chromium, until
from tests.service.box import HOSTILE, SIZE, Scene, figure_model, picture
from tests.service.test_setup import PASSWORD, change, editable
from tests.support import program
from yoloscope.config_file import read_config

expect.set_options(timeout=30_000)
PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}


@pytest.fixture(scope="module")
def browser():
    program("chromium")
    with chromium() as launched:
        yield launched


class User:
    """Taps with a finger where the screen takes one, and otherwise clicks. Points are in the camera's pixels."""

    def __init__(self, page, has_touch):
        self.page = page
        self._finger = page.context.new_cdp_session(page) if has_touch else None

    def press(self, text):
        found = self.page.locator("a:visible, button:visible").filter(has_text=text).first
        found.tap() if self._finger else found.click()

    def fill(self, **fields):
        for name, text in fields.items():
            self.page.locator(f"input[name={name}]:visible").first.fill(text)

    @contextmanager
    def saving(self):
        with self.page.expect_response("**/api/setup/edit") as reply:
            yield
        reply.value.finished()
        self.page.evaluate("new Promise(requestAnimationFrame)")

    def drag(self, *points):
        """With one point, it is a tap."""
        canvas = self.page.locator("canvas")
        canvas.evaluate("node => node.scrollIntoView({block: 'center'})")
        box = canvas.bounding_box()
        places = [(box["x"] + x * box["width"] / SIZE[0], box["y"] + y * box["height"] / SIZE[1]) for x, y in points]
        if self._finger:
            for number, (x, y) in enumerate(places):
                touch = {"type": "touchMove" if number else "touchStart", "touchPoints": [{"x": x, "y": y}]}
                self._finger.send("Input.dispatchTouchEvent", touch)
            self._finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        else:
            self.page.mouse.move(*places[0])
            self.page.mouse.down()
            for place in places[1:]:
                self.page.mouse.move(*place)
            self.page.mouse.up()

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text, use_inner_text=True)
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.page.viewport_size["width"]


@contextmanager
def opened(browser, url, screen, **options):
    """It fails on an error in a script, or a dialog that asks for no confirmation."""
    with browser.new_context(**screen, **options) as context:
        page, wrong = context.new_page(), []
        page.on("pageerror", lambda error: wrong.append(error))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else wrong.append(dialog))
        page.goto(url)
        yield User(page, screen.get("has_touch"))
        assert not wrong


def passer_by(path):
    """Somebody walks from left to right in three seconds, and then nobody comes for one."""
    with av.open(str(path), "w") as output:
        track = output.add_stream("libx264", 10, {"g": "10", "bf": "0", "crf": "10"}, width=SIZE[0], height=SIZE[1])
        for xs in [[x] for x in range(20, 300, 10)] + [[]] * 10:
            output.mux(track.encode(av.VideoFrame.from_ndarray(picture(0, xs), "bgr24")))
        output.mux(track.encode())
    return path


def coordinates(shape):
    return [value for point in shape.points for value in point]


def test_a_phone_takes_an_empty_box_to_its_first_alert(tmp_path, browser):
    program("mediamtx")
    file, log, password = tmp_path / "box" / "cameras.toml", tmp_path / "serve.log", "pä:ss %41 word"
    options = "--model", figure_model().spec.export.path, "--precision", "f32", "--input-size", "export"
    with ExitStack() as stack:
        rtsp = stack.enter_context(MediaMtx(tmp_path, [passer_by(tmp_path / "clip.mp4")], login="admin:qu1nce@"))
        hook = stack.enter_context(Hook())
        served = stack.enter_context(Served("--setup", file, "--listen", "127.0.0.1:0", *options, log=log))
        code = until(lambda: re.search(r"code:\s+(\S+)", log.read_text()))[1]
        file.write_text(f"skip_still = false\n{file.read_text()}")  # This model sees only whole frames.
        user = stack.enter_context(opened(browser, served.url, PHONE))

        user.fill(code="ABCD", password=password, again=password)
        user.press("Continue")
        user.sees("That is not the code")
        user.fill(code=code.lower())
        user.press("Continue")
        user.sees("Step 1 of 3")

        user.press("Add a camera")
        user.fill(name="door", address=f"rtsp://127.0.0.1:{rtsp.port}/cam0", user="admin", password="wrong")
        user.press("Test")
        user.sees("The camera refuses the user name or password")
        user.fill(password="qu1nce@")
        user.press("Test")
        user.sees("It works, and gives pictures of 320x240")
        user.press("Save")
        expect(user.page.locator("canvas")).to_have_attribute("width", "320")

        user.press("Add line")
        user.drag((150, 0))
        with user.saving():
            user.drag((150, 239))
        user.fill(name="gate")
        with user.saving():
            user.press("OK")
        user.press("Add zone")
        for corner in [(200, 60), (310, 60), (310, 230), (200, 230)]:
            user.drag(corner)
        with user.saving():
            user.press("Finish")
        with user.saving():
            user.drag((200, 60), (195, 50), (190, 40))
        user.sees("Drag it, or a corner")
        user.press("OK")
        user.press("Ignore area")
        with user.saving():
            for corner in [(0, 0), (80, 0), (80, 50), (0, 0)]:
                user.drag(corner)
        user.press("OK")
        with user.saving():
            user.page.get_by_label("Classes").select_option("person")
        user.press("Done")
        user.sees("Step 3 of 3")

        user.press("Add an alert")
        user.fill(name="visitor", address=hook.url.replace("http", "json") + "/marmalade")
        user.page.locator("[name=side]").select_option("in")
        user.press("Send a test")
        user.sees("The test was sent.")
        user.press("Save")
        user.sees("door · anything at gate, towards in")
        test, alert = until(lambda: hook.bodies[1:] and hook.bodies[:2])
        shown = user.page.content()

    assert "test" in test["message"].lower()
    assert "person crossed gate" in alert["message"]
    assert all(base64.b64decode(body["attachments"][0]["base64"])[:2] == b"\xff\xd8" for body in (test, alert))
    (door,) = read_config(file).cameras
    assert (door.size, door.classes, door.line[0].name, door.line[0].sides) == (
        SIZE,
        ("person",),
        "gate",
        ("in", "out"),
    )
    assert coordinates(door.line[0]) == pytest.approx([150, 0, 150, 239], abs=1)
    assert coordinates(door.zone[0]) == pytest.approx([190, 40, 310, 60, 310, 230, 200, 230], abs=2)
    assert coordinates(door.ignore[0]) == pytest.approx([0, 0, 80, 0, 80, 50], abs=1)
    for text in (shown, file.read_text(), log.read_text()):
        assert not any(secret in text for secret in (password, "qu1nce", "marmalade"))


def test_a_mouse_changes_a_box_and_hears_of_another_persons_edit(tmp_path, browser):
    login = {"username": "me", "password": PASSWORD}
    with editable(tmp_path) as box, opened(browser, f"{box.server.url}/setup", DESKTOP, http_credentials=login) as user:

        def saved():
            return tomllib.loads(box.text())

        Scene(box).show(100)
        user.press("door")
        expect(user.page.locator("canvas")).to_have_attribute("width", "320")
        with user.saving():
            user.drag((160, 100), (170, 100), (200, 100))
        with user.saving():
            user.press("Swap sides")
        user.sees("Drag it, or one of its ends")
        assert saved()["cameras"]["door"]["line"][0] == "gate:out/in=200,0,200,240"
        user.press("Delete")
        user.sees('The alert "visitor" needs it')

        user.press("Add zone")
        for corner in [(40, 40), (140, 140), (140, 40), (40, 140)]:
            user.drag(corner)
        user.press("Finish")
        user.sees("crosses itself")
        user.press("Add zone")
        for corner in [(40, 40), (140, 40), (140, 140)]:
            user.drag(corner)
        with user.saving():
            user.press("Finish")
        with user.saving():
            user.drag((90, 90), (70, 110), (40, 140))
        assert saved()["cameras"]["door"]["zone"] == ["zone 1=40,40,140,40,140,140,40,140"]

        change(box, "RenameCamera", camera="yard", name=HOSTILE)
        user.press("Delete corner")
        user.sees("Somebody else has changed the set-up")
        assert saved()["cameras"]["door"]["zone"] == ["zone 1=40,40,140,40,140,140,40,140"]
        user.page.get_by_label("Camera's name").fill("front/door")
        user.press("Rename")
        expect(user.page.locator("h2")).to_have_text("front/door")
        user.press("Address and login")
        user.sees("Address of front/door")
        user.page.go_back()
        user.press("Done")

        user.press("visitor")
        user.page.locator("[name=trigger]").select_option(label="Too many are in zone 1")
        user.fill(more_than="3", seconds="30", cooldown="300", until="07:00", **{"from": "20:00"})
        user.sees("Change the alert")
        user.press("Save")
        user.sees("more than 3 in zone 1 for 30 s")
        crowd = {"region": "zone 1", "more_than": 3, "seconds": 30, "cooldown": 300, "between": "20:00-07:00"}
        assert saved()["alerts"] == [{"name": "visitor", "camera": "front/door", **crowd}]
        user.press(HOSTILE)
        user.press("Remove")
        expect(user.page.locator(".camera-rows b")).to_have_text(["front/door"])
        (tmp_path / "cameras.toml").write_text("oops")
        user.sees("not valid TOML")
