import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from benchmarks.serve_rig import chromium, until
from tests.service.box import HOSTILE, Scene, running
from tests.support import program

expect.set_options(timeout=30_000)
LOWEST_BITS = """[...document.querySelectorAll('.picture canvas:not([hidden])')]
    .map(canvas => canvas.getContext('2d').getImageData(16, 30, 1, 1).data[0] >> 7)"""


@pytest.fixture(scope="module")
def browser():
    program("chromium")
    with chromium() as launched:
        yield launched


@contextmanager
def opened(browser, url, width, height, **options):
    """It fails on an error in a script, a dialog, or a request that goes elsewhere or would change something."""
    with browser.new_context(viewport={"width": width, "height": height}, **options) as context:
        page, wrong = context.new_page(), []
        page.on("pageerror", lambda error: wrong.append(error))
        page.on("dialog", lambda dialog: wrong.append(dialog))
        page.on("request", lambda asked: (url in asked.url and asked.method == "GET") or wrong.append(asked))
        page.goto(url)
        yield page
        assert not wrong


def test_on_a_phone_it_shows_counts_outages_and_events_and_plays_a_clip(tmp_path, browser):
    clips, login = "clips = {before = 1, after = 0}", {"username": "me", "password": "hunter2"}
    with running(tmp_path, HOSTILE, "yard", top=clips, web='password = "hunter2"') as box:
        Scene(box, "yard", at=time.time() - 3 * 86_400).show(seconds=2)
        Scene(box, "yard").outage()
        scene = Scene(box, HOSTILE, at=time.time() - 3)
        scene.walk(100, 260)
        with opened(browser, box.server.url, 360, 740, http_credentials=login, color_scheme="dark") as page:
            expect(page.locator(".camera h3")).to_have_text([HOSTILE, "yard"])
            expect(page.locator(".camera dd")).to_have_text(
                ["1 in0 out", "1 inside now1 entries", "0 in0 out", "? inside now0 entries"]
            )
            expect(page.locator(".camera.lost h3")).to_have_text("yard")
            expect(page.locator("#legend b")).to_have_text(["1", "0"])
            assert page.locator(".column").count() in (23, 24, 25)
            page.get_by_text("By day").click()
            expect(page.locator(".column")).to_have_count(30)
            page.locator(".column").nth(28).click()
            expect(page.locator("#detail")).to_contain_text("unknown")
            assert [page.locator(".column").nth(place).locator(".bar").count() for place in (28, 29)] == [0, 2]
            with page.expect_download() as download:
                page.get_by_text("every day").click()
            assert ",gate,in,person,1," in download.value.path().read_text(encoding="utf-8")

            row = page.locator(".event-cross", has_text="Play")
            expect(row).to_contain_text("person crossed gate: in")
            row.click()
            until(lambda: page.evaluate("document.querySelector('video').videoWidth") == 320)
            until(lambda: row.locator("img").evaluate("image => image.naturalWidth") == 320)
            page.get_by_text("Close").click()
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            box.store.fail(OSError(28, "No space left on device"))
            expect(page.locator("#problems")).to_contain_text("No space left on device")
            box.server.close()
            expect(page.locator("#problems")).to_contain_text("does not answer")
            expect(page.locator(".camera.lost")).to_have_count(2)


def test_sixteen_cameras_all_stay_live(tmp_path, browser):
    names = [f"camera {number}" for number in range(16)]
    with running(tmp_path, *names) as box, opened(browser, box.server.url, 1700, 1400) as page:
        expect(page.locator(".camera.starting .status")).to_have_text(["Starting"] * 16)
        assert "lost" not in page.locator("#summary").inner_text()
        scenes = [Scene(box, name) for name in names]
        for bit in (1, 0):  # Each frame's number is along its top, lowest bit first.
            for scene in scenes:
                scene.show()
            until(lambda bit=bit: page.evaluate(LOWEST_BITS) == [bit] * 16)
        expect(page.locator(".camera .status", has_text="Live")).to_have_count(16)


def test_a_cameras_problem_shows_under_it(tmp_path, browser):
    with running(tmp_path, top="fps = 0.5") as box, opened(browser, box.server.url, 360, 740) as page:
        Scene(box).show()
        expect(page.locator(".camera .problem")).to_contain_text("Raise fps")
        expect(page.locator("#summary")).to_have_text("1 with a problem")
