import re
import time
from contextlib import contextmanager
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from benchmarks.serve_rig import chromium, until
from tests.service.box import HOSTILE, NO_CLIPS, Scene, record, running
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
                ["1 in0 out", "1 inside now1 entries", "? in? out", "? inside now? entries"]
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
                page.get_by_text("all its dates").click()
            assert ",gate,in,,1," in download.value.path().read_text(encoding="utf-8")

            row = page.locator(".event-cross.playable")
            expect(row).to_contain_text("person crossed gate: in")
            row.click()
            until(lambda: page.evaluate("document.querySelector('video').videoWidth") == 320)
            until(lambda: row.locator("img").evaluate("image => image.naturalWidth") == 320)
            page.locator("#player").get_by_text("Close").click()
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            box.store.fail(OSError(28, "No space left on device"))
            expect(page.locator("#problems")).to_contain_text("No space left on device")
            box.server.close()
            expect(page.locator("#connection")).to_contain_text("does not answer")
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


@contextmanager
def on_a_phone(browser, box, **options):
    with opened(browser, box.server.url, 390, 720, has_touch=True, is_mobile=True, **options) as page:
        yield page


def noon(days_ago):
    return time.mktime((date.today() - timedelta(days_ago)).timetuple()) + 12 * 3600


def test_a_tap_fills_an_upright_phone_with_a_camera_and_long_names_are_whole(tmp_path, browser):
    names = [f"The loading dock at the north end of the yard, camera {number}" for number in (1, 2)]
    with running(tmp_path, *names, top=NO_CLIPS) as box, on_a_phone(browser, box) as page:
        Scene(box, names[0]).show()
        expect(page.locator(".camera dd")).to_have_text(
            ["0 in0 out", "0 inside now0 entries", "? in? out", "? inside now? entries"]
        )
        assert page.locator(".camera h3").evaluate_all("all => all.every(h => h.scrollWidth <= h.clientWidth)")
        picture = page.locator(".camera.wide .picture")
        before = picture.bounding_box()
        picture.tap()
        assert picture.bounding_box() == pytest.approx({"x": 0, "y": 0, "width": 390, "height": 720}, abs=1)
        assert picture.evaluate("picture => picture.clientWidth") == 720
        page.go_back()
        until(lambda: picture.bounding_box() == before)


def test_events_page_back_without_limit_stay_still_and_jump_to_a_day(tmp_path, browser):
    with running(tmp_path, top=NO_CLIPS) as box:
        record(box, at=noon(40), label="bear")
        record(box, at=noon(1), count=1030)
        with on_a_phone(browser, box) as page:
            rows = page.locator("#event-list li")
            expect(rows).to_have_count(20)
            page.get_by_role("link", name="Events").tap()
            last = rows.nth(19).element_handle()
            place = last.bounding_box()
            record(box, count=3, label="cat")
            expect(page.locator("#newer")).to_have_text("Show 3 new")
            assert last.bounding_box() == place
            for count in range(70, 1070, 50):
                page.locator("#older").dispatch_event("click")
                page.wait_for_function("count => document.querySelectorAll('li').length == count", arg=count)
            page.locator("#older").tap()
            expect(rows.last).to_contain_text("bear")
            expect(page.locator("#event-note")).to_have_text("There are no older events.")
            assert rows.count() == 1031
            page.locator("#newer").tap()
            expect(rows.first).to_contain_text("cat")
            page.locator("#event-day").fill(str(date.today() - timedelta(40)))
            expect(rows).to_have_text([re.compile("bear")])
            page.get_by_text("Back to now").tap()
            expect(rows).to_have_count(20)


def test_an_alerts_picture_and_open_clip_show_and_back_closes_them(tmp_path, browser):
    """A clip stays open for as long as its `before`."""
    top = 'clips = {before = 60, after = 0}\nalerts = [{name = "late", region = "gate"}]'
    with running(tmp_path, top=top) as box, on_a_phone(browser, box) as page:
        page.route("**/thumbnails/**", lambda route: route.abort())
        scene = Scene(box, at=time.time() - 8)
        scene.walk(20, 200)
        for _ in range(2):
            scene.show(seconds=1)
            scene.walk(190, 100)
        row, player = page.locator(".event-alert.playable").last, page.locator("#player")
        with page.expect_event("requestfailed"):
            row.scroll_into_view_if_needed()
        page.unroute("**/thumbnails/**")
        until(lambda: row.locator("img").evaluate("image => image.naturalWidth") == 320)

        row.get_by_label("Show the picture").tap()
        expect(player.locator("h3")).to_have_text("late: person crossed gate: in")
        expect(player.locator("#playing")).to_have_text(re.compile(r"\d\d:\d\d:\d\d · door"))
        expect(player.locator("img")).to_be_visible()
        with page.expect_response(re.compile("excerpt")) as excerpt:
            player.get_by_text("Clip", exact=True).tap()
        until(lambda: player.locator("video").evaluate("video => video.videoWidth") == 320)
        whole, part = box.client.get(excerpt.value.url.partition("?")[0]), box.client.get(excerpt.value.url)
        assert b"moof" in whole.content and b"moov" in part.content and b"moof" not in part.content
        page.go_back()
        expect(player).to_be_hidden()

        next(tmp_path.glob("data/clips/*/*.mp4")).unlink()
        page.get_by_text("late: person crossed gate: in").first.tap()
        expect(page.locator("#player-problem")).to_contain_text("may have been deleted")
        expect(player.locator("video")).to_be_hidden()


def test_the_chart_keeps_its_class_shows_a_zones_figures_and_downloads_what_it_shows(tmp_path, browser):
    with running(tmp_path, top=NO_CLIPS) as box:
        record(box, at=noon(2), count=2, label="car")
        record(box, at=noon(2), count=5)
        scene = Scene(box, at=noon(1) + 1000)
        scene.show(seconds=2)
        scene.show(220, 290, seconds=6)
        scene.show(seconds=12)
        with on_a_phone(browser, box) as page:
            legend = page.locator("#legend b")
            page.locator("#label").select_option("car")
            page.get_by_label("Earlier").tap()
            expect(legend).to_have_text(["0", "0"])
            page.get_by_label("Earlier").tap()
            expect(legend).to_have_text(["2", "?"])
            with page.expect_download() as download:
                page.get_by_text("this chart").tap()
            rows = [line.split(",") for line in download.value.path().read_text("utf-8-sig").splitlines()[1:]]
            assert {(row[0][:10], row[2], row[4]) for row in rows} == {
                (str(date.today() - timedelta(2)), "gate", "car")
            }

            page.locator("#label").select_option("")
            page.locator("#region").select_option(label="door · till")
            page.locator("#chart-day").fill(str(date.today() - timedelta(1)))
            expect(legend).to_have_text(["2"])
            page.locator(".column[data-period*='T12:00']").tap()
            page.get_by_text("15 min").tap()
            page.locator("#measure").select_option("inside")
            page.locator(".column[data-period*='T12:15']").tap()
            expect(page.locator("#detail")).to_contain_text(re.compile(r"12:15: 0\.\d+ inside on average, 2 at most"))
            page.locator("#measure").select_option("wait")
            expect(page.locator("#detail")).to_contain_text("6 s mean wait")


def test_a_box_that_is_down_or_wants_the_password_says_so_on_screen_and_shows_no_old_rows(tmp_path, browser):
    with running(tmp_path, top=NO_CLIPS) as box, on_a_phone(browser, box) as page:
        record(box, count=30)
        expect(page.locator("#legend b")).to_have_text(["30", "?"])
        expect(page.locator("#event-list li").first).to_be_attached()
        page.route("**/api/**", lambda route: route.abort())
        page.locator("#only-alerts").tap()
        expect(page.locator("#event-note")).to_contain_text("could not be loaded")
        expect(page.locator("#connection")).to_contain_text("does not answer")
        expect(page.locator("#connection")).to_be_in_viewport()
        page.get_by_text("By day").tap()
        expect(page.locator("#detail")).to_contain_text("could not be loaded")
        assert page.locator("#event-list li, #legend b, .column").count() == 0
        page.unroute("**/api/**")
        expect(page.locator("#legend b")).to_have_text(["30", "?"])
        expect(page.locator("#connection")).to_be_hidden()
        page.route("**/api/**", lambda route: route.fulfill(status=401))
        expect(page.locator("#connection")).to_contain_text("password")
        expect(page.get_by_text("Log in again")).to_be_visible()
