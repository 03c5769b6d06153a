import contextlib
import shutil
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.sources.material import MANIFEST, difference, numbered
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.imaging.image_file import read_picture
from yoloscope.sinks.media.picture_sink import write_picture
from yoloscope.sources.opening import open_source

STILLS = [name for name, facts in MANIFEST.items() if facts["kind"] == "picture" and "animated" not in name]


@pytest.mark.parametrize("name", STILLS)
def test_awkward_pictures_are_upright_and_in_true_colour(name):
    expected, notices = cv2.imread(str(shared("awkward/made/reference.png"))), []
    with open_source(str(shared(f"awkward/made/{name}")), notify=notices.append) as source:
        (frame,) = source
    if "grey" in name:
        expected = cv2.cvtColor(cv2.cvtColor(expected, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    if "transparent" in MANIFEST[name]["note"]:
        expected[:, :60] = 255
    held = 150 if "truncated" in name else 360
    assert (source.kind, frame.index, frame.width, frame.height) == ("pictures", 0, 480, 360)
    assert difference(frame.pixels[:held], expected[:held]) < 4.5
    assert ["cut off" in notice.text for notice in notices] == [True] * ("truncated" in name)


@pytest.mark.parametrize("tag", range(2, 9))
def test_every_exif_orientation_is_undone(tag):
    upright = cv2.imread(str(shared("awkward/real/Landscape_1.jpg")))
    assert difference(read_picture(shared(f"awkward/real/Landscape_{tag}.jpg")), upright) < 5


def test_an_iphone_heic_is_read_upright():
    assert read_picture(shared("awkward/real/iphone_13_pro_max.HEIC")).shape == (4032, 3024, 3)


def test_heic_without_its_reader_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"heic extra, run: .*pip install .*pillow-heif$"):
        open_source(str(shared("awkward/made/still.heic")))


@pytest.mark.parametrize(("suffix", "white"), [(".png", 4095), (".tif", 4095), (".tif", 65535)])
def test_deep_colour_is_scaled_from_the_depth_that_it_uses(tmp_path, suffix, white):
    cv2.imwrite(str(tmp_path / f"deep{suffix}"), (numbered(5) / 255 * white).round().astype(np.uint16))
    assert difference(read_picture(tmp_path / f"deep{suffix}"), numbered(5)) == 0


@pytest.mark.parametrize(
    ("name", "like"),
    [
        *((name, "rgb-u8.tif") for name in ("rgb-f32-0to1.tif", "bands3-u16.tif", "rgb-nir-u16.tif")),
        *((name, "12bit.png") for name in ("12bit-hotpixel.png", "12bit-rgba.png", "float-highlight.tif")),
        ("thermal-u16.tif", "rgb-u8.tif"),
    ],
)
def test_reported_deep_pictures_look_like_their_plain_twins(name, like):
    pixels = read_picture(shared(f"awkward/reported/{name}"))
    expected = cv2.imread(str(shared(f"awkward/reported/{like}")), cv2.IMREAD_UNCHANGED)
    if like == "12bit.png" or "thermal" in name:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
        expected = (
            (expected // 16).astype(np.uint8) if like == "12bit.png" else cv2.cvtColor(expected, cv2.COLOR_BGR2GRAY)
        )
    assert difference(pixels, expected) < 2.5


RAMP = np.tile(np.arange(256), (40, 1))


@pytest.mark.parametrize(
    ("values", "stray", "count"),
    [
        ((RAMP * 16).astype("u2"), 60_000, 5),
        ((RAMP * 16).astype("u2"), 65_535, 200),
        ((RAMP * 4).astype("u2"), 1030, 1),
        ((RAMP * 6 + 29_300).astype("u2"), 0, 5),
        ((RAMP * 8 - 1000).astype("i2"), 32_767, 5),
        ((RAMP / 255).astype("f4"), 40, 300),
        ((RAMP / 255).astype("f2"), np.inf, 300),
        ((RAMP / 20 + 290).astype("f8"), np.nan, 300),
        ((RAMP / 127.5 - 1).astype("f4"), -3e38, 5),
    ],
)
def test_stray_values_do_not_change_a_deep_pictures_brightness(tmp_path, values, stray, count):
    values = values.copy()
    values.flat[:count] = stray
    tifffile.imwrite(tmp_path / "deep.tif", values)
    assert np.abs(read_picture(tmp_path / "deep.tif")[2:, :, 0] - RAMP[2:]).max() <= 2


@pytest.mark.parametrize(
    ("bands", "dtype", "layout"),
    [
        (3, "u1", {}),
        (4, "u1", {"planarconfig": "separate"}),
        (4, "u1", {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        (5, "u2", {"compression": "lzw", "predictor": True, "byteorder": ">"}),
        (13, "i2", {"planarconfig": "separate", "tile": (64, 64), "compression": "zlib", "bigtiff": True}),
        (3, "f4", {"photometric": "rgb", "compression": "zlib", "predictor": True}),
        (3, "u2", {"photometric": "rgb", "planarconfig": "separate"}),
    ],
)
def test_the_first_three_bands_of_a_tiff_are_its_colours(tmp_path, bands, dtype, layout):
    values = np.dstack([numbered(5)[..., ::-1], np.full((120, 160, bands - 3), 9)])
    values = (values * {"u1": 1, "f4": 1 / 255}.get(dtype, 16)).astype(dtype)
    layout = {"photometric": "minisblack", "planarconfig": "contig"} | layout
    tifffile.imwrite(
        tmp_path / "a.tif", np.moveaxis(values, 2, 0) if "separate" in layout.values() else values, **layout
    )
    assert difference(read_picture(tmp_path / "a.tif"), numbered(5)) < 1


def test_a_tiffs_no_data_is_black_and_sets_no_level(tmp_path):
    values = (RAMP + 500).astype("f4")
    values[:20] = -9999
    tifffile.imwrite(tmp_path / "a.tif", values, extratags=[(42113, "s", 0, "-9999", True)])
    assert (read_picture(tmp_path / "a.tif")[..., 0] == np.where(values < 0, 0, RAMP)).all()


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space as Linux does")
def test_a_picture_too_large_for_the_memory_is_named_and_the_next_one_is_read(tmp_path):
    cv2.imwrite(str(tmp_path / "1.jpg"), np.zeros((6000, 8000), np.uint8))
    cv2.imwrite(str(tmp_path / "2.jpg"), numbered(2))
    script = """
import resource, sys
from yoloscope.sources.opening import open_source
source = open_source(sys.argv[1], notify=lambda notice: print(notice.kind, notice.text))
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 130_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print([frame.width for frame in source])
"""
    notice, widths = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).splitlines()
    assert notice.startswith(f"bad_input There is not enough memory for {tmp_path / '1.jpg'}.")
    assert widths == "[160]"


def test_half_transparency_is_blended_over_white(tmp_path):
    Image.new("LA", (4, 4), (0, 51)).save(tmp_path / "veil.png")
    assert (read_picture(tmp_path / "veil.png") == 204).all()


def test_a_picture_with_a_video_extension_is_a_picture(tmp_path):
    shutil.copy(shared("awkward/made/orientation6.jpg"), tmp_path / "photo.mp4")
    with open_source(str(tmp_path / "photo.mp4")) as source:
        assert (source.kind, source.read().picture.size) == ("pictures", (480, 360))


@pytest.mark.parametrize(("name", "rows"), [("reference.png", 100), ("rgb16.png", 100), ("progressive.jpg", 360)])
def test_other_cut_off_pictures_give_what_they_hold(tmp_path, name, rows):
    whole, notices = shared(f"awkward/made/{name}"), []
    (tmp_path / name).write_bytes(whole.read_bytes()[: whole.stat().st_size * 6 // 10])
    assert difference(read_picture(tmp_path / name, notify=notices.append)[:rows], cv2.imread(str(whole))[:rows]) < 5
    assert [notice.kind for notice in notices] == ["warning"]


@pytest.mark.parametrize(("name", "length"), [("grey.jpg", 100), ("reference.png", 60), ("lossy.webp", 9000)])
def test_a_picture_that_holds_nothing_is_refused(tmp_path, name, length):
    (tmp_path / name).write_bytes(shared(f"awkward/made/{name}").read_bytes()[:length])
    with pytest.raises(InputError, match="damaged"):
        open_source(str(tmp_path / name))


def png_header(width, height):
    chunks = [b"IHDR" + struct.pack(">II5B", width, height, 8, 0, 0, 0, 0), b"IDAT"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def test_a_picture_over_the_limit_is_refused_from_its_header(tmp_path):
    (tmp_path / "huge.png").write_bytes(png_header(20_000, 10_001))
    with pytest.raises(InputError, match="limit of 200 megapixels"):
        open_source(str(tmp_path / "huge.png"))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_picture_of_108_megapixels_is_read(tmp_path):
    cv2.imwrite(str(tmp_path / "large.jpg"), np.full((9000, 12000), 77, np.uint8))
    pixels = read_picture(tmp_path / "large.jpg")
    assert (pixels.shape, pixels[-1, -1].tolist()) == ((9000, 12000, 3), [77, 77, 77])


@given(st.sampled_from([".jpg", ".png", ".webp", ".tif", ".gif", ".avif"]), st.floats(0, 1), st.binary(max_size=4))
def test_a_spoilt_picture_is_read_or_refused_and_nothing_else(tmp_path_factory, suffix, place, noise):
    path = tmp_path_factory.getbasetemp() / f"spoilt{suffix}"
    Image.fromarray(numbered(3, (40, 30))).save(path)
    data = path.read_bytes()
    at = int(place * len(data))
    path.write_bytes(data[:at] + noise + (data[at + len(noise) :] if noise else b""))
    with contextlib.suppress(InputError):
        pixels = read_picture(path)
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def test_a_written_picture_replaces_another_only_when_asked(tmp_path):
    path = tmp_path / "new" / "写真.png"
    write_picture(path, numbered(1))
    with pytest.raises(InputError, match="already exists"):
        write_picture(path, numbered(2))
    assert difference(read_picture(path), numbered(1)) == 0
    write_picture(path, numbered(2), overwrite=True)
    assert difference(read_picture(path), numbered(2)) == 0
    assert list(path.parent.iterdir()) == [path]
