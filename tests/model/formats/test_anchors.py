import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.model.formats.anchors import anchors_from, parse_anchors
from yoloscope.model.formats.opening import read_anchors

KEYS = st.sampled_from(["anchors", "anchors_by_stride", "unit", "xy_scales", "8", "type"])
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | KEYS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)
)


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_anchors(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "10,13,  16.5,30"),
        ("a.txt", "\ufeff10 13\r\n\r\n16.5 30\r\n"),
        ("a.txt", "# k-means\nanchors = 10,13, 16.5,30,"),
        ("a.txt", "10,13, 16.5,30\n0.6123\n"),
        ("a.txt", "[(10, 13), (16.5, 30)]"),
        ("a.txt", "10x13 16.5x30"),
        ("a.json", '{"anchors": [[10, 13], [16.5, 30]]}'),
        ("a.json", "[10, 13, 16.5, 30]"),
        ("a.yaml", "anchors:\n  - [10,13]  # P3\n  - [16.5,30]"),
    ],
)
def test_every_usual_spelling_gives_the_same_anchors(tmp_path, name, text):
    anchors = read(tmp_path, name, text)
    assert (anchors.sizes, anchors.unit, anchors.squared) == (((10, 13), (16.5, 30)), None, False)


def test_a_cfg_and_its_converted_model_agree_on_anchors_by_stride():
    expected = {16: ((12, 18), (37, 49), (52, 132)), 32: ((115, 73), (119, 199), (242, 238))}
    assert read_anchors(shared("models/yolo-fastest-tflite-raw/anchors.json")).by_stride == expected
    assert read_anchors(shared("models/yolo-fastest-darknet/yolo-fastest-1.1.cfg")).by_stride == expected


def test_units_are_read_where_the_file_shows_them(tmp_path):
    assert read_anchors(shared("models/yolo-lc-v2region-tflite/anchors.json")).unit == "cell"
    assert read_anchors(shared("models/region-darkflow-pb/person.meta")).unit == "cell"
    yolov5 = read(tmp_path, "net.yaml", "anchors: [[10,13]]\nbackbone: []")
    assert (yolov5.unit, yolov5.squared) == ("pixel", True)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.txt", "10,13,16", "odd count"),
        ("a.txt", "10,0", "size 0"),
        ("a.txt", "10,nan", "list of numbers"),
        ("a.txt", "person", "list of numbers"),
        ("a.txt", "1," * 514, "limit of 256"),
        ("a.json", '{"names": []}', "no `anchors`"),
        ("a.json", '{"anchors": [1, 2], "unit": "inch"}', "unknown unit"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, name, text)


@given(st.lists(st.tuples(*[st.floats(1e-6, 1e4)] * 2), min_size=1, max_size=12), st.sampled_from([", ", "\n", "; "]))
def test_any_anchors_survive_being_written_down(pairs, separator):
    assert parse_anchors(separator.join(f"{width},{height}" for width, height in pairs), "f").sizes == tuple(pairs)


@given(st.text("019.,-e #\n[x") | JSON)
def test_anything_gives_positive_anchors_or_a_refusal(content):
    try:
        anchors = parse_anchors(content, "odd") if isinstance(content, str) else anchors_from(content, "odd")
    except InputError as error:
        assert "odd" in error.cause
    else:
        assert min(min(pair) for pair in anchors.sizes) > 0
