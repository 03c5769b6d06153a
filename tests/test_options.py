import inspect
import json
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import yoloscope
from yoloscope.cli.main import app
from yoloscope.config import MODEL_KEYS, Config
from yoloscope.config_file import read_config
from yoloscope.config_writer import write_config
from yoloscope.errors import InputError
from yoloscope.gui.state.settings import read_settings
from yoloscope.options import OPTIONS, OutputOptions, flags


@pytest.fixture
def every_option(tmp_path):
    files = {key: str(tmp_path / key) for key in ("labels", "anchors", "regions", "output", "events", "dataset")}
    switches = dict.fromkeys(
        ("skip_still", "annotate_blurred", "mirror", "track", "unsure", "overwrite", "append", "join"), True
    )
    return Config.parse(
        model="yolo11n",
        device="GPU.1",
        precision="f16",
        input_size=[640, 384],
        head="Anchor_Free",
        task="pose",
        keypoints="17x3",
        fit="crop",
        color="BGR",
        mean=[-1.5, 2, 3],
        scale=255,
        camera_mode="640x480@15",
        aspect="16:9",
        source_fps=12.5,
        fps=0.2,
        start="1:30",
        end=3600.5,
        recorded_at="2027-01-02T08:00:00+01:00",
        tiles=512,
        crop="900 500 10 20",
        conf=0.4,
        iou=0.5,
        max_objects=7,
        classes="person, car",
        merge={"vehicle": ["car", "truck"], "visitor": "person"},
        speed_unit="MPH",
        ignore=[[(0, 0), (20, 0), (20, 30)], "5,5,9,5,9,9"],
        ground=([(10, 90), (90, 90), (70, 40), (30, 40)], (7.5, 12)),
        hide=["boxes,masks", "Trails"],
        blur="person",
        mask_opacity=0.1,
        line={"door:in/out": [(1, 2), (30, 40.5)]},
        zone=["0,0,9,0,9,9", "-till=0,0,5,0,5,5"],
        anchor_point="bottom",
        size="1280x720",
        results="-",
        results_format="csv",
        segment=10,
        frames=3,
        **files,
        **switches,
    )


def test_every_option_comes_back_from_its_flag(every_option):
    assert every_option.given().keys() == OPTIONS.keys()
    _, bound, _ = app.parse_args(["run", "demo", *flags(every_option.given())], exit_on_error=False)
    assert Config.parse(**bound.kwargs) == every_option.but(size=None)


def test_every_option_comes_back_from_a_config_file(every_option, tmp_path):
    camera = every_option.but(source="0", name="door")
    write_config(tmp_path / "all.toml", every_option, [camera])
    assert read_config(tmp_path / "all.toml").cameras == (camera,)


def test_a_program_can_pass_every_option_that_is_not_for_the_model_or_a_file():
    arguments = set(inspect.signature(yoloscope.run).parameters)
    elsewhere = {*MODEL_KEYS, *OutputOptions.declared(), "size", "line", "zone"}
    assert arguments >= (OPTIONS.keys() - elsewhere) | {"lines", "zones"}


def test_the_flags_are_declared_without_a_heavy_library():
    script = "import sys, yoloscope.cli.main, yoloscope.cli.run; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "yoloscope.options" in loaded
    assert not {"numpy", "cv2", "openvino", "av", "msgspec", "tomlkit"} & set(loaded)


@pytest.mark.parametrize("written", ["16:9", " 16/9", "16x9", "1920:1080", [16, 9], 16 / 9, Fraction(16, 9)], ids=str)
def test_an_aspect_is_read_in_any_spelling(written):
    assert Config.parse(aspect=written).aspect == Fraction(16, 9)


@pytest.mark.parametrize(
    "written",
    [
        *({"aspect": text} for text in ("16:0", "wide", "1,78", "-16:-9", "100:1", "nan")),
        *({"source_fps": rate} for rate in (0, -1, 1e9, float("nan"), "25")),
        {"blur": ""},
        {"blur": True},
        {"track": "no"},
        {"line": ["a=0,0,9,9"], "zone": ["a=0,0,9,0,9,9"]},
    ],
    ids=str,
)
def test_a_value_that_cannot_be_used_is_refused(written):
    with pytest.raises(InputError):
        Config.parse(**written)


_SCALARS = st.booleans() | st.integers() | st.floats() | st.text("0123456789,x:=.- ea", max_size=12)


@given(st.sampled_from(list(OPTIONS)), st.recursive(_SCALARS, st.lists, max_leaves=6))
def test_any_value_is_understood_or_refused_with_a_remedy(key, value):
    try:
        Config.parse(**{key: value}).model_options()
    except InputError as error:
        assert error.remedy


def test_the_settings_of_the_first_release_open(tmp_path):
    stored = {
        "version": 1,
        "conf": 0.5,
        "iou": None,
        "classes": [],
        "blur": ["a, b"],
        "hide": ["masks"],
        "tiles": "512",
    }
    (path := tmp_path / "settings.json").write_text(json.dumps(stored))
    settings = read_settings(path)
    assert (settings.conf, settings.iou, settings.tiles) == (0.5, None, 512)
    assert (settings.classes, settings.blur, settings.hide) == ((), ("a, b",), ("masks",))


def test_classes_to_blur_may_be_an_array():
    assert Config.parse(blur=np.array([0, 2])).blur == (0, 2)


def test_a_printed_command_keeps_every_digit():
    assert flags({"start": 12345.67}) == ["--start", "12345.67"]
