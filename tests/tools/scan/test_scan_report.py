"""Scans whose figures are known, and their reports in Chromium."""

import csv
import io
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from benchmarks.serve_rig import chromium
from tests.sources.material import make_video
from tests.support import program
from yoloscope.pictures import ArrayPicture
from yoloscope.regions import Line, Zone
from yoloscope.results import Detections, Frame, Result
from yoloscope.sources.recording import Part, VideoFile
from yoloscope.tools.scan import appearances as appearances_module
from yoloscope.tools.scan.appearances import Appearances, jpeg_of
from yoloscope.tools.scan.clips import plan_clips
from yoloscope.tools.scan.counts import Periods
from yoloscope.tools.scan.findings import Appearance, Passage, Scan
from yoloscope.tools.scan.records import counts_csv
from yoloscope.tools.scan.report import write_report

HOSTILE = '=<img src=x onerror=alert(1)>"</style>{{ 1 }}'
SEVEN = datetime(2027, 1, 2, 7).timestamp()
NOISE = np.random.default_rng(0).integers(0, 255, (120, 160, 3), np.uint8)
CROSSINGS = {0: 1, 15: 0, 30: 2, 45: 3, 60: 4, 75: 2, 105: 1}
"""By the minute at which a quarter of an hour starts. The one at 90 has no footage."""
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll('body *')]
    .filter(each => each.checkVisibility() && [...each.childNodes].some(node => node.nodeType == 3 && node.data.trim()))
    .map(each => each.closest('svg') ? 0 : parseFloat(getComputedStyle(each).fontSize)))"""


def survey(camera="gate", line="door", label="person", began=SEVEN, repeats=1):
    """Two hours in which each visitor crosses a line, and waits in a zone for 10 s longer than the one before."""
    times = [60.0 * (minute + number + 1) for minute, count in CROSSINGS.items() for number in range(count)]
    jpeg, found, passages = jpeg_of(NOISE, 70), [], []
    for number, at in enumerate(times, 1):
        end = at + 2 + 10 * number
        route = {"first_region": line, "last_region": "till", "jpeg": jpeg, "path": [(10, 10), (90, 60)]}
        found += [Appearance(number, label, 0, 0.9, at, end, True, at, [(at, end)], 1.0, **route)] * repeats
        passages += [
            Passage(at + 1, "cross", line, "in", number, label, speed=number),
            Passage(at + 2, "enter", "till", "entries", number, label),
            Passage(end, "leave", "till", None, number, label, seconds=10 * number),
        ]
    watched = [(0.0, 5400.0), (6300.0, 7200.0)]
    files = [
        VideoFile(f"{camera}{n}.mp4", (160, 120), end - start, 0, began, "name")
        for n, (start, end) in enumerate(watched)
    ]
    return Scan(
        camera=camera,
        model="model",
        size=(160, 120),
        aspect=4 / 3,
        fps=5.0,
        parts=[Part(file, start, began and began + start) for file, (start, _) in zip(files, watched, strict=True)],
        watched=watched,
        is_finished=True,
        appearances=found,
        lines=[Line(line, ((80, 0), (80, 119)), ("in", "out"))],
        zones=[Zone("till", ((90, 10), (150, 10), (150, 100)))],
        passages=passages,
        scene=jpeg,
        heat=[[0.0, 1.0], [2.0, 0.0]],
        is_blurred=False,
        speed_unit="km/h",
        problems=[],
    )


@pytest.fixture(scope="module")
def browser():
    program("chromium")
    with chromium() as launched:
        yield launched


@pytest.fixture
def show(browser, tmp_path):
    """Write a report and open it. The test fails on a dialog, a complaint, or a request for anything but a file."""
    context, wrong = browser.new_context(viewport={"width": 390, "height": 720}), []

    def show(scans, **options):
        write_report(scans, tmp_path / "report.html", **options)
        page = context.new_page()
        page.on("dialog", wrong.append)
        page.on("console", wrong.append)
        page.on("request", lambda asked: asked.url.startswith(("file:", "data:")) or wrong.append(asked))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    with context:
        yield show
    assert not wrong


def saved(page, card):
    with page.expect_download() as download:
        card.locator(".save").click()
    return list(csv.reader(io.StringIO(Path(download.value.path()).read_text("utf-8-sig"))))


def test_it_leads_with_the_answer_and_its_tables_can_be_saved(show):
    page = show([survey()])
    answer = page.locator(".advice")
    assert sum(answer.bounding_box()[key] for key in ("y", "height")) < 720
    for words in ("13 moving objects appeared in 1 h 45 min", "13 in, 0 out", "07:30–08:30, with 11", "for 15 min"):
        assert words in answer.inner_text()

    def card(title):
        return page.locator("section.card", has=page.locator("h3", has_text=title))

    assert card("door").locator("tbody td:nth-child(2)").all_inner_texts() == [*"102342", "unknown", "1"]
    counts = saved(page, card("door"))
    assert [(row[0][:16], row[1], row[-1]) for row in counts[6:8]] == [
        ("2027-01-02T08:15", "2", "1.0"),
        ("2027-01-02T08:30", "", "0.0"),
    ]
    # From 08:00, visits of 70, 80, 90 and 100 s begin a minute apart.
    assert saved(page, card("till"))[5][1:4] == ["4", "0.38", "2"]
    assert saved(page, card("From where")) == [["From", "to door", "to till"], ["door", "0", "13"], ["till", "0", "0"]]
    assert saved(page, card("Waits"))[1] == ["till", "person", "13", "70.0", "112.0"]
    assert ["door, in", "person", "13", "25.2", "40.3"] in saved(page, card("Speeds"))


def test_it_is_readable_on_a_phone_and_whole_in_print(show):
    page = show([survey(camera="a camera with a very long name" * 3)], minutes=5)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate(SMALLEST_TEXT) >= 12
    assert page.evaluate("[...document.images].filter(each => each.naturalWidth).length") == 13
    first_row = page.locator(".region tbody tr").first
    assert not first_row.evaluate("row => row.checkVisibility()")
    page.emulate_media(media="print", color_scheme="dark")
    assert first_row.evaluate("row => row.checkVisibility()")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"


def test_a_picture_opens_its_clip(show, tmp_path):
    scan = survey()
    clips = plan_clips(scan, tmp_path / "my #1 clips")
    clips[0].path.parent.mkdir()
    make_video(clips[0].path, 75)
    page = show([scan], clips={"gate": clips})
    card = page.locator(".sheet figure").first
    assert "07:01:00 person" in card.inner_text()
    card.click()
    page.wait_for_url("**/gate_20270102-070058.mp4#t=1.0")


def test_users_text_stays_text(show):
    page = show([survey(HOSTILE, HOSTILE, HOSTILE), survey("other", began=None)], unread=[HOSTILE])
    assert page.locator("h2").all_inner_texts() == [HOSTILE, "other"]
    assert page.locator("img[src=x]").count() == 0
    routes = saved(page, page.locator("section.card", has_text="From where").first)
    assert routes[1][0] == f"'{HOSTILE}"


def test_a_long_report_stays_small_and_says_what_it_leaves_out(tmp_path):
    write_report([survey(repeats=2500)], tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 15e6
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"{32_500 - page.count('<img ')} of them are left out" in page
    assert "of 32500 rows" in page


def test_a_gap_is_unknown_and_an_empty_period_is_zero():
    rows = [row for row in Periods(survey(began=None), 15).rows() if row.side == "in"]
    expected = [(str(60 * minute), CROSSINGS.get(minute), float(minute != 90)) for minute in range(0, 120, 15)]
    assert [(row.period, row.count, row.watched) for row in rows] == expected


def test_a_zones_rows_have_its_occupancy_and_waits():
    table = list(csv.reader(counts_csv([survey(began=None)], 15).decode("utf-8-sig").splitlines()))
    assert table[0][5:] == ["count", "watched", "mean_inside", "most_inside", "mean_seconds"]
    rows = {row[0]: row[5:] for row in table if row[2] == "till"}
    assert rows["3600"] == ["4", "1.0", "0.378", "2", "85.0"]
    assert rows["900"] == ["0", "1.0", "0.0", "0", ""]
    assert rows["5400"] == ["", "0.0", "", "", ""]


def test_a_wait_leaves_out_a_gap_through_which_its_object_rested():
    scan = survey(began=None)
    scan.passages = [Passage(6340.0, "leave", "till", None, 1, "car", seconds=1000)]  # From 60 s before the gap.
    waits = {row.period: row.mean_seconds for row in Periods(scan, 15).rows() if row.region == "till"}
    assert waits["6300"] == 60 + 40


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be changed here")
@pytest.mark.parametrize(
    ("zone", "began", "minutes", "names"),
    [
        ("NPT-5:45", "2027-01-02T07:20+05:45", 60, ["07:00:00+05:45", "08:00:00+05:45", "09:00:00+05:45"]),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "2027-10-31T02:00+02:00", 60, ["02:00:00+02:00", "02:00:00+01:00"]),
        ("UTC0", "2027-01-02T23:00Z", 100, ["21:40:00+00:00", "23:20:00+00:00", "00:00:00+00:00"]),
    ],
)
def test_periods_are_on_the_local_clock(zone, began, minutes, names):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        periods = Periods(survey(began=datetime.fromisoformat(began).timestamp()), minutes)
        found = [periods.name(place)[11:] for place in range(len(periods))]
    time.tzset()
    assert found == names


def follow(hits):
    """Give the appearances for rows of a time, a track's id, its class, its left edge and its score."""
    followed = Appearances((160, 120), "center", 1)
    for seconds, track_id, class_id, left, score in hits:
        xyxy, scores = np.float32([[max(left, 0), 40, left + 20, 80]]), np.float32([score])
        found = Detections(xyxy, scores, np.int64([class_id]), ("car", "cat"), track_ids=np.int64([track_id]))
        followed.add(Result(Frame(ArrayPicture(NOISE), time=float(seconds)), found))
    return followed.finished([], conf=0.25)


def test_a_parked_car_gets_clips_of_its_coming_and_going_and_a_flicker_gets_none(tmp_path):
    lefts = [0, 20, 40, *[60] * 600, 80, 100]
    found = follow([(10 + second, 1, 0, left, 0.8) for second, left in enumerate(lefts)] + [(700, 2, 1, 50, 0.3)])
    assert [(each.label, each.start, each.end, each.moved) for each in found] == [("car", 10, 614, True)]
    scan = survey()
    scan.appearances = found
    assert [(clip.start, clip.end) for clip in plan_clips(scan, tmp_path)] == [(8, 15), (611, 616)]


@pytest.mark.parametrize(("start", "moved"), [(9, True), (0, False)])
def test_leaning_in_at_the_border_is_movement_unless_the_object_was_always_there(start, moved):
    found = follow([(0, 1, 0, 100, 0.8), (start, 2, 1, -16, 0.8), (start + 1, 2, 1, -1, 0.8)])
    assert found[1].moved is moved


def test_overlapping_clips_are_merged(tmp_path):
    # From 08:01 on, a visit lasts longer than the minute until the next.
    spans = [(clip.start, clip.end) for clip in plan_clips(survey(), tmp_path)]
    assert (3658, 3944) in spans
    assert len(spans) == 9


def test_pictures_are_limited_and_a_rare_class_keeps_its_own(monkeypatch):
    monkeypatch.setattr(appearances_module, "MOST_PICTURES", 10)
    found = follow([(number, number, int(number in (3, 50)), 50, 0.8) for number in range(1, 101)])
    pictured = [each for each in found if each.jpeg]
    assert len(found) == 100
    assert 5 <= len(pictured) <= 10
    assert [each.start for each in pictured if each.label == "cat"] == [3, 50]
    assert pictured[-1].start > 75
