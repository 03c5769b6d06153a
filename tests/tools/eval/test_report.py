"""The page as a reader meets it, on a phone and on a desktop."""

import itertools
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from benchmarks.serve_rig import chromium
from tests.support import ROOT, program
from tests.tools.eval.made_up import dataset_of, detected, label, parsed, scored
from yoloscope.tools.eval.figures import cell, figures, judge, rounded
from yoloscope.tools.eval.report import as_html

CAT, DOG, FOX = range(3)
LEFT, RIGHT = (0, 0, 90, 90), (100, 100, 190, 190)


@pytest.fixture
def comparison(tmp_path):
    """Two pictures of one name. The old model finds no dog, and piles false foxes on one spot."""
    paths = [tmp_path / "images" / camera / "0001.png" for camera in ("door", "yard")]
    for path in paths:
        path.parent.mkdir(parents=True)
        shutil.copy(ROOT / "assets/pictures/chelsea.png", path)
    truth = dataset_of([[label(CAT, *LEFT), label(DOG, *RIGHT)]] * 2, paths=paths)
    samples = [
        replace(sample, label_file=tmp_path / "labels" / sample.path.parent.name / "0001.txt")
        for sample in truth.samples
    ]
    truth = replace(truth, samples=samples)
    foxes = [(FOX, 0.9, 120 + n, 20, 150 + n, 50) for n in range(6)]
    runs = {
        "old": scored(truth, [detected((CAT, 0.9, *LEFT), *foxes)] * 2),
        "new": scored(truth, [detected((CAT, 0.9, *LEFT), (DOG, 0.9, *RIGHT))] * 2),
    }
    return as_html(runs, {title: figures(run) for title, run in runs.items()})


def test_a_comparison_leads_with_its_verdict_and_names_each_pictures_errors_and_files(comparison):
    top, _, rest = parsed(comparison)[1].partition("Side by side")
    assert "Deploy new new has the highest Box mAP: 100.0, which is 50.0 points more than old." in top
    assert "dog 2 0.0 100.0 (+100.0) cat 2 100.0 100.0" in rest
    for camera in ("door", "yard"):
        assert f"images/{camera}/0001.png Labels: labels/{camera}/0001.txt old 1 missed, 6 false" in rest
    assert "1 6 × fox up to 0.90, false positive 2 dog, missed" in rest


def test_models_that_score_alike_are_called_level():
    run = scored(dataset_of([[label(CAT, *LEFT)]]), [detected((CAT, 0.9, *LEFT))])
    assert judge({"a": run, "b": run}).reason == "a and b are level, with a Box mAP of 100.0."


def test_a_figure_is_rounded_once():
    truth = dataset_of([[label(CAT, *LEFT)]] * 13)
    shown = figures(scored(truth, [detected((CAT, 0.9, *LEFT))] * 7 + [detected()] * 6))
    assert cell(shown, ("box", "recall")) == "53.8"  # 53.846, which 53.85 would turn into 53.9
    assert (rounded(shown)["recall"], rounded(shown)["classes"][0]["box"]["recall"]) == (53.85, 53.85)


def test_the_page_can_be_read_and_its_pictures_enlarged_on_a_phone_and_a_desktop(comparison):
    program("chromium")
    with chromium() as browser:
        page = browser.new_page()
        page.set_content(comparison.decode())
        for width, height in ((390, 720), (1280, 800)):
            page.set_viewport_size({"width": width, "height": height})
            page.evaluate("scrollTo(0, 0)")
            expect(page.get_by_text("points more than old")).to_be_in_viewport()
            assert page.eval_on_selector_all("html, .figures", "all => all.every(e => e.scrollWidth <= innerWidth)")
            enlarged = page.locator(":popover-open")
            page.get_by_label("Enlarge images/yard/0001.png").first.click()
            expect(enlarged.get_by_text("images/yard/0001.png")).to_be_in_viewport()
            expect(enlarged.locator("path.is-right")).to_be_visible()
            numbers = [each.bounding_box() for each in enlarged.locator(".shot .number").all()]
            assert len(numbers) > 2
            for a, b in itertools.combinations(numbers, 2):
                assert max(abs(a["x"] - b["x"]), abs(a["y"] - b["y"])) >= a["width"]
            page.keyboard.press("Escape")
            expect(enlarged).to_have_count(0)
            page.get_by_label("Enlarge").first.click()
            enlarged.get_by_text("Close").click()
            expect(enlarged).to_have_count(0)
