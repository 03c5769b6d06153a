import unicodedata

import cv2
import numpy as np
import pytest

from yoloscope.draw import text
from yoloscope.draw.text import rasterise


@pytest.fixture
def no_system_fonts(monkeypatch):
    monkeypatch.setattr(text, "font_with", lambda letters: None)
    rasterise.cache_clear()
    yield
    rasterise.cache_clear()


@pytest.mark.parametrize("letters", ["ấẩđươệỗ", "жщюїє", "λξψ", "سعكة", "אבג"])
def test_common_scripts_need_no_system_font(letters, no_system_fonts):
    assert len({rasterise(letter, 20).tobytes() for letter in letters + "?"}) == len(letters) + 1


def test_a_script_without_a_font_shows_question_marks(no_system_fonts):
    assert rasterise("写", 20).tobytes() == rasterise("?", 20).tobytes()


def test_cjk_is_drawn_where_a_font_for_it_is_installed():
    installed = text.font_with("写真人の") is not None
    assert installed or not any("cjk" in font.name.lower() for font in text._installed())
    assert len({rasterise(letter, 20).tobytes() for letter in "写真人の?"}) == (5 if installed else 1)


def test_a_font_is_chosen_by_its_letters_and_a_damaged_one_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "damaged.ttf").write_bytes(b"not a font")
    monkeypatch.setattr(text, "_installed", lambda: [tmp_path / "damaged.ttf", text._BUNDLED])
    monkeypatch.setattr(text, "_found", [])
    assert text.font_with.__wrapped__("ệж") == text._BUNDLED
    assert text.font_with.__wrapped__("ệ写") is None


def test_arabic_letters_are_joined():
    strokes = cv2.connectedComponents((rasterise("سلم", 40) > 100).astype(np.uint8))[0] - 1
    assert strokes == 1


def test_both_spellings_of_an_accent_look_the_same():
    assert np.array_equal(rasterise("Cấm đỗ", 20), rasterise(unicodedata.normalize("NFD", "Cấm đỗ"), 20))


def test_control_characters_and_undecodable_bytes_are_left_out():
    assert np.array_equal(rasterise("a\0\udcff\nb", 20), rasterise("a b", 20))


def test_a_long_name_is_shortened():
    assert rasterise("m" * 100_000, 20).shape[1] < 41 * 20
