import pytest

from yoloscope.gui.state.timing import Timing, limit_in_words


def timed(fps, seconds, cause=None):
    timing = Timing()
    for number in range(round(fps * seconds) + 1):
        steps = [{"read": 4, "draw": 3}, {"fit": 1, "infer": 10, "decode": 2}]
        timing.add(number / fps, steps, {cause: number} if cause else {})
    return timing


def test_the_rate_and_the_stages_are_those_of_the_frames():
    summary = timed(25, 10).summary(10)
    assert summary.fps == pytest.approx(25)
    assert summary.stage_ms == {"decoding": 4, "model": 13, "tracking": 0, "drawing": 3}


def test_a_very_slow_model_has_a_rate_and_a_stopped_source_has_none():
    assert timed(0.2, 20).summary(23).fps == pytest.approx(0.2)
    assert timed(25, 10).summary(11.5).fps == 0


def test_the_history_is_the_last_minute():
    points = timed(10, 200).history(200)["model"]
    assert (points[0], points[-1]) == ((-60, 13), (0, 13))


@pytest.mark.parametrize(
    ("cause", "words"),
    [(None, "The camera sets"), ("decoding", "Decoding limits"), ("model", "The model limits"), ("drawing", "Drawing")],
)
def test_the_limit_is_the_stage_that_skips(cause, words):
    assert limit_in_words(timed(15, 5, cause).summary(5), "camera").startswith(words)
