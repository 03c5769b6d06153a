import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model.formats.made_up import infer
from tests.model.formats.plain_darknet import ACTIVATIONS, forward
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.model.formats.darknet.cfg import parse_cfg
from yoloscope.model.formats.darknet.network import cfg_anchors
from yoloscope.model.formats.opening import read_export

HEADER = struct.pack("<iiiq", 0, 2, 5, 1234)
ANCHORS = [2, 3, 4, 5, 6, 7]


def conv(filters, size=1, activation="leaky", **options):
    return "convolutional", {"filters": filters, "size": size, "pad": 1, "activation": activation, **options}


def yolo(mask=(0,), activation="linear", **options):
    return [conv(7 * len(mask), 1, activation), ("yolo", {"mask": mask, "anchors": ANCHORS, "classes": 2, **options})]


def route(*layers, **options):
    return "route", {"layers": layers, **options}


def pool(size, stride, **options):
    return "maxpool", {"size": size, "stride": stride, **options}


STEM = conv(4, 3, batch_normalize=1)
NETWORKS = {
    "activations": [*(conv(3, 1, name) for name in ACTIVATIONS if name != "linear"), *yolo()],
    "convolutions": [
        STEM,
        conv(4, 3, groups=4, stride=2),
        conv(6, 3, groups=2, dilation=2),
        conv(3, 3, pad=0, padding=1),
        *yolo(),
    ],
    "pools": [
        STEM,
        pool(2, 2),
        pool(2, 1),
        pool(5, 1),
        pool(3, 2),
        ("local_avgpool", {"size": 2, "stride": 1}),
        *yolo(),
    ],
    "v2": [
        STEM,
        ("reorg", {"stride": 2}),
        route(0),
        pool(2, 2),
        route(1, -1),
        conv(21),
        ("region", {"anchors": ANCHORS, "num": 3, "classes": 2}),
    ],
    "v3": [
        STEM,
        conv(4, 3, stride=2),
        *yolo((1, 2)),
        route(-3),
        ("upsample", {"stride": 2, "scale": 0.5}),
        route(-1, 0),
        *yolo(),
    ],
    "v4-tiny": [
        STEM,
        route(-1, groups=2, group_id=1),
        conv(2, 3),
        route(-1, 0, groups=2, group_id=0),
        ("dropout", {}),
        *yolo(),
    ],
    "shortcuts": [STEM, conv(2), conv(6), conv(4), ("shortcut", {"from": [0, 1, -2], "activation": "leaky"}), *yolo()],
    "attention": [
        STEM,
        conv(4, 1, "logistic"),
        ("sam", {"from": [-2]}),
        ("avgpool", {}),
        conv(4, 1, "logistic"),
        ("scale_channels", {"from": [-3]}),
        conv(1, 1, "logistic"),
        ("scale_channels", {"from": [-2], "scale_wh": 1}),
        *yolo(),
    ],
    "reorg3d": [STEM, ("reorg3d", {"stride": 2}), *yolo()],
}


def cfg_text(layers, channels=3):
    def spelt(value):
        return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value

    sections = [("net", {"width": 12, "height": 8, "channels": channels}), *layers]
    return "\n".join(
        f"[{kind}]\n" + "".join(f"{key} = {spelt(value)}\n" for key, value in options.items())
        for kind, options in sections
    )


def picture(channels=3, height=8, width=12):
    return np.random.default_rng(0).uniform(0, 1, (channels, height, width)).astype(np.float32)


def write(folder, layers, *, header=HEADER, channels=3, weights=None):
    (folder / "net.cfg").write_text(cfg_text(layers, channels))
    (folder / "net.weights").write_bytes(header + (weights or forward(layers, picture(channels))[1]))
    return folder / "net.cfg"


def assert_computes(graph, layers, tensor):
    for got, expected in zip(infer(graph, tensor[None]), forward(layers, tensor)[0], strict=True):
        assert expected.std((1, 2)).max() > 1e-4
        np.testing.assert_allclose(got[0], expected, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_made_up_network_equals_numpy_at_its_own_size_and_reshaped(tmp_path, name):
    graph = read_export(write(tmp_path, NETWORKS[name])).graph
    assert_computes(graph, NETWORKS[name], picture())
    graph.reshape([1, 3, 16, 8])
    assert_computes(graph, NETWORKS[name], picture(3, 16, 8))


def test_the_old_header_and_a_grey_input_are_read(tmp_path):
    layers = NETWORKS["v2"]
    export = read_export(write(tmp_path, layers, header=struct.pack("<iiii", 0, 1, 0, 1234), channels=1))
    assert_computes(export.graph, layers, picture(1))
    assert (export.hints.head, export.hints.anchors.unit, export.hints.size) == ("region", "cell", (12, 8))


def test_masks_share_anchors_out_by_stride(tmp_path):
    anchors = read_export(write(tmp_path, NETWORKS["v3"])).hints.anchors
    assert (anchors.by_stride, anchors.squared) == ({1: ((2, 3),), 2: ((4, 5), (6, 7))}, False)


def test_new_coords_gives_the_logits_before_the_logistic(tmp_path):
    export = read_export(write(tmp_path, [STEM, *yolo(activation="logistic", new_coords=1, scale_x_y=2.0)]))
    assert_computes(export.graph, [STEM, *yolo()], picture())
    assert (export.hints.anchors.squared, export.hints.anchors.xy_scales) == (True, {1: 2.0})


def test_yolo_fastest_finds_the_person_and_the_bus_at_the_known_scores():
    export = read_export(shared("models/yolo-fastest-darknet/yolo-fastest-1.1.weights"))
    pixels = cv2.resize(cv2.imread(shared("pictures/bus.jpg")), (320, 320))[..., ::-1].transpose(2, 0, 1)
    grids = infer(export.graph, pixels[None] / np.float32(255))
    chances = ACTIVATIONS["logistic"](np.concatenate([grid.reshape(3, 85, -1) for grid in grids], axis=2))
    best = (chances[:, 4:5] * chances[:, 5:]).max((0, 2))
    assert (best[0], best[5]) == pytest.approx((0.96, 0.90), abs=0.01)


def test_node_names_are_the_same_on_every_reading(tmp_path):
    path = write(tmp_path, NETWORKS["v3"])
    first, second = ([node.friendly_name for node in read_export(path).graph.get_ordered_ops()] for _ in range(2))
    assert first == second


def test_training_checkpoints_find_their_cfg(tmp_path):
    cfg = write(tmp_path, NETWORKS["v3"])
    (tmp_path / "other.cfg").write_text("[net]")
    best = (tmp_path / "net.weights").rename(tmp_path / "net_best.weights")
    (tmp_path / "net_1000.weights").write_bytes(best.read_bytes())
    assert read_export(cfg).files == read_export(best).files == (cfg, best)


def test_weights_for_another_class_count_say_which(tmp_path):
    trained = forward([STEM, conv(10), ("yolo", {})], picture())[1]
    with pytest.raises(InputError, match=r"(?s)holds 174 weights, not 159.*classes=5 .* filters=10"):
        read_export(write(tmp_path, [STEM, *yolo()], weights=trained))


@pytest.mark.parametrize(
    ("weights", "words"),
    [(bytes(400), "does not fit net.cfg.*\n.*cut off"), (b"\xff" * 4 * 159, "not numbers")],
    ids=["few", "nan"],
)
def test_unusable_weights_are_refused(tmp_path, weights, words):
    with pytest.raises(InputError, match=words):
        read_export(write(tmp_path, [STEM, *yolo()], weights=weights))


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ([("lstm", {})], r"line 6: \[lstm\] is a kind of layer"),
        ([conv(4, 1, "stair")], "activation `stair`"),
        ([conv(4, antialiasing=1)], "`antialiasing`"),
        ([STEM, ("shortcut", {"from": 0, "weights_type": "per_channel"})], "`weights_type`"),
        ([STEM, route(-2)], "refers to layer -2"),
        ([STEM, pool(2, 2), route(0, 1)], "12x8 and 6x4"),
        ([conv(255), yolo()[1]], r"needs 7 channels = 1 anchors × \(5 \+ 2 classes\), but gets 255"),
        (yolo(mask=(3,)), "anchors beyond the 3"),
        ([conv("many")], "filters=many"),
        ([("upsample", {"stride": 60_000})], "the limit is"),
        ([("dropout", {})] * 2001, "limit of 2000 layers"),
        ([STEM], r"no \[yolo\] or \[region\]"),
    ],
)
def test_a_bad_cfg_is_refused_with_its_cause(tmp_path, layers, words):
    with pytest.raises(InputError, match=words):
        read_export(write(tmp_path, layers, weights=bytes(40)))


@given(st.sampled_from(["", " ", "\t"]), st.sampled_from(["", " # note", "\n; note", "\n\n"]), st.booleans())
def test_spacing_comments_and_case_change_nothing(space, ending, upper):
    plain = cfg_text(NETWORKS["v3"])
    text = "\n".join(space + line.replace(" ", space) + ending for line in plain.splitlines())
    respelt = parse_cfg(text.upper() if upper else text, "f")
    assert [(part.kind, part.options) for part in respelt] == [
        (part.kind, part.options) for part in parse_cfg(plain, "f")
    ]


@given(st.sampled_from(sorted(NETWORKS)), st.integers(0, 999), st.text("0123456789-,.e[]=", max_size=5))
def test_any_change_to_a_cfg_line_is_built_or_refused(name, place, value):
    lines = cfg_text(NETWORKS[name]).splitlines()
    place %= len(lines)
    lines[place] = "".join(lines[place].partition("=")[:2]) + value
    try:
        anchors = cfg_anchors("\n".join(lines), "odd.cfg")
    except InputError as error:
        assert "odd.cfg" in error.cause
    else:
        assert anchors.sizes
