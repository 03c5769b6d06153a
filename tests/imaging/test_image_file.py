import contextlib
import shutil
import struct
import sys
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.sources.material import MANIFEST, difference, numbered
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.imaging.image_file import read_picture
from yoloscope.sinks.picture_file import write_picture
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
