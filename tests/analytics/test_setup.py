import contextlib
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoloscope.analytics.counting import Analysis
from yoloscope.analytics.setup import Setup, read_setup, write_setup
from yoloscope.errors import InputError
from yoloscope.regions import Line, Zone, check_region, parse_line, parse_zone, region_text

DOOR = Line("cửa 門", ((320, 0), (320, 360)))
TILL = Zone("till", ((0, 0), (640, 0), (100.5, 200)))
SETUP = Setup((640, 360), (DOOR, TILL), "bottom")
SAVED = {
    "version": 1,
    "size": [640, 360],
    "anchor_point": "bottom",
    "regions": [
        {"type": "line", "name": "cửa 門", "points": [[320, 0], [320, 360]]},
        {"type": "zone", "name": "till", "points": [[0, 0], [640, 0], [100.5, 200]]},
    ],
}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("10,20,30.5,40", "line 1"),
        ("front door = 10, 20, 30.5, 40", "front door"),
        ("x=1=(10,20),(30.5,40)", "x=1"),
        ("=10,20;30.5,40", "line 1"),
    ],
)
def test_a_line_is_read_as_people_type_it(text, name):
    assert parse_line(text, "line 1") == Line(name, ((10, 20), (30.5, 40)))


@pytest.mark.parametrize(
    ("text", "name", "sides"),
    [
        ("door:in/out=1,2,30.5,4", "door", ("in", "out")),
        ("gate 1:2:vào/ra=1,2,30.5,4", "gate 1:2", ("vào", "ra")),
        ("in/out=1,2,30.5,4", "in/out", None),
        ("12:30=1,2,30.5,4", "12:30", None),
        ("a:b/c:/=1,2,30.5,4", "a:b/c", None),
    ],
)
def test_a_lines_sides_are_read_printed_back_and_saved(tmp_path, text, name, sides):
    line = parse_line(text, "line 1")
    assert (line, region_text(line)) == (Line(name, ((1, 2), (30.5, 4)), sides), text)
    write_setup(tmp_path / "a.json", Setup((64, 36), (line,)))
    assert json.loads((tmp_path / "a.json").read_bytes())["regions"][0].get("sides") == (sides and list(sides))
    assert read_setup(tmp_path / "a.json").for_size((128, 72)).regions[0].sides == sides


def test_a_zone_may_repeat_its_first_point():
    assert parse_zone("0,0,9,0,9,9,0,0", "z").points == ((0, 0), (9, 0), (9, 9))


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_line, "5,5,5,5", "no length"),
        (parse_line, "", "needs 2 points, and has 0"),
        (parse_line, "1,2,3,4,5,6", "needs 2 points, and has 3"),
        (parse_line, "1,2,3", "3 numbers"),
        (parse_line, "1,2,3,four", "'four'"),
        (parse_line, "1,2,3,nan", "no picture has"),
        (parse_line, "1,2,3,1e999", "no picture has"),
        (parse_line, "0.5,0,0.5,1", "fractions"),
        (parse_line, "a\x1b[2J=1,2,3,4", "name"),
        (parse_line, "a\udcff=1,2,3,4", "name"),
        (parse_line, "a:in/=1,2,3,4", "side named ''"),
        (parse_line, "a:in/out/up=1,2,3,4", "side named 'out/up'"),
        (parse_line, "a:in/in=1,2,3,4", "two sides"),
        (parse_zone, "0,0,9,9", "at least 3"),
        (parse_zone, "0,0,9,9,9,9", "at least 3"),
        (parse_zone, "0,0,5,5,9,9", "no area"),
        (parse_zone, "0,0,9,9,9,0,0,9", "crosses itself"),
        (parse_zone, "0,0,9,0,9,9,5,0,0,9", "crosses itself"),
        (parse_zone, ",".join(f"{x},{x * x}" for x in range(101)), "101 points"),
    ],
)
def test_a_region_that_cannot_count_is_refused(parse, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        parse(text, "unnamed")
    assert refusal.value.remedy


@pytest.mark.parametrize("point", [(641, 0), (0, 361), (-1, 5)])
def test_a_point_outside_the_picture_is_refused(point):
    check_region(Line("a", ((0, 0), (640, 360))), (640, 360))
    with pytest.raises(InputError, match="outside the 640x360 picture"):
        check_region(Line("a", ((9, 9), point)), (640, 360))


def test_two_regions_of_one_name_are_refused():
    with pytest.raises(InputError, match='named "till"'):
        Analysis([TILL, Line("till", DOOR.points)])


def test_a_setup_scales_to_the_same_aspect_ratio_only():
    assert SETUP.for_size((1920, 1080)).regions[0].points == ((960, 0), (960, 1080))
    assert SETUP.for_size((854, 480)).regions[1].points[1] == (854, 0)
    with pytest.raises(InputError, match=r"640x360.*640x480"):
        SETUP.for_size((640, 480))


def test_a_setup_is_saved_in_the_documented_form(tmp_path):
    write_setup(tmp_path / "a.json", SETUP)
    assert json.loads((tmp_path / "a.json").read_bytes()) == SAVED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_setup_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "a.json").write_text(json.dumps(SAVED, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    assert read_setup(tmp_path / "a.json") == SETUP


def test_keywords_may_be_typed_in_any_case(tmp_path):
    typed = {**SAVED, "anchor_point": "Centre", "regions": [{**SAVED["regions"][1], "type": " ZONE"}]}
    (tmp_path / "a.json").write_text(json.dumps(typed))
    assert read_setup(tmp_path / "a.json") == Setup((640, 360), (TILL,), "center")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid JSON"),
        ("[]", "expected object"),
        ("[" * 100_000, "nested"),
        (" " * 3_000_000, "larger than"),
        (json.dumps({**SAVED, "version": 3, "new": 1}), "has version 3"),
        (json.dumps({**SAVED, "size": [0, 5]}), "at size"),
        (json.dumps({**SAVED, "size": [320, 180]}), "outside"),
        (json.dumps({**SAVED, "anchor": "bottom"}), "no key 'anchor'"),
        (json.dumps({**SAVED, "anchor_point": "top"}), "anchor_point"),
        (json.dumps({**SAVED, "regions": SAVED["regions"] * 33}), "66 lines"),
        (
            json.dumps({**SAVED, "regions": [{"type": "line", "name": "a", "points": [[0, 0], [1, "2"]]}]}),
            r"regions\[0\]",
        ),
        (json.dumps({**SAVED, "regions": [{**SAVED["regions"][1], "sides": ["a", "b"]}]}), "only a line"),
        (json.dumps({**SAVED, "\ud800": 1}), ""),
    ],
    ids=range(13),
)
def test_a_bad_setup_is_refused_with_its_path(tmp_path, content, message):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(InputError, match=rf"bad\.json.*{message}"):
        read_setup(tmp_path / "bad.json")


def test_paths_that_cannot_be_used_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_setup(tmp_path / "missing.json")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        write_setup(tmp_path / "file" / "a.json", SETUP)


AWKWARD = "0123456789,.=-e :/;([_naif\0\n\x85\ud800é٣²😀"


@given(st.text(AWKWARD) | st.text("0123456789,.=-e :/"))
def test_any_text_is_a_usable_region_or_is_refused(text):
    for parse in (parse_line, parse_zone):
        try:
            region = parse(text, "unnamed")
        except InputError:
            continue
        assert Analysis([region]).tallies[0].region == region
        assert parse(region_text(region), "other").name == region.name


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(AWKWARD, max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["type", "name", "points"]), inner),
    max_leaves=8,
)


@given(st.sampled_from([*SAVED, "type", "name", "points"]), values)
def test_any_value_in_a_setup_is_read_back_or_refused(tmp_path, key, value):
    data = {**SAVED, key: value} if key in SAVED else {**SAVED, "regions": [{**SAVED["regions"][1], key: value}]}
    (tmp_path / "a.json").write_text(json.dumps(data))
    with contextlib.suppress(InputError):
        setup = read_setup(tmp_path / "a.json")
        write_setup(tmp_path / "b.json", setup)
        assert read_setup(tmp_path / "b.json") == setup


@given(st.permutations(range(5)))
def test_corners_on_a_circle_make_a_zone_only_in_order(order):
    zone = Zone("z", tuple((100 * math.cos(corner * 1.2), 100 * math.sin(corner * 1.2)) for corner in order))
    in_order = {(order[index] - order[index - 1]) % 5 for index in range(5)} in ({1}, {4})
    with contextlib.nullcontext() if in_order else pytest.raises(InputError, match="crosses itself"):
        check_region(zone)
