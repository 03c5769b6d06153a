import json
import os
import pickle
import struct
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model.formats.made_up import write_onnx
from tests.model.formats.made_up_checkpoint import (
    NN,
    ULTRALYTICS,
    Call,
    Named,
    Raw,
    container,
    finished,
    floats,
    module,
    network,
    pickled,
    save,
    save_unzipped,
)
from tests.model.made_up import opened
from tests.reference import mismatches
from tests.support import shared
from yoloscope.errors import InputError
from yoloscope.imaging.image_file import read_picture
from yoloscope.model.formats.locating import looks_like_model
from yoloscope.model.formats.opening import read_export
from yoloscope.model.identify.hints import Hints
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Frame, Result

CHECKPOINTS = [
    *("yolo11n", "yolo11n-seg", "yolov8n-pose", "yolo26n", "yolov5n-repo", "user-dog-cat-cls", "user-yolov5n-0.5-face"),
    *("random-yolo11m-obb", "random-yolo12n", "random-yolo26n-seg", "random-yolov10n"),
]


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_matches_its_reference(name):
    expected = json.loads(shared(f"checkpoints/reference/{name}.json").read_text(encoding="utf-8"))
    words = expected.get("options", [])
    options = dict(zip(words[::2], words[1::2], strict=True))
    notices = []
    model = opened(shared(f"checkpoints/{name}.pt"), notices.append, overrides=Hints(fit=options.get("--fit")))
    for picture, wanted in expected["pictures"].items():
        pixels = read_picture(shared(f"pictures/{picture}"))
        found = model(pixels, max_objects=int(options.get("--max-objects", 300)))
        objects = Result(Frame(ArrayPicture(pixels)), found).to_dict()["objects"]
        assert mismatches(objects, wanted, 0.75 if expected["by"] == "numpy" else 0.85) == [], picture
        assert all(model.labels[thing["class_id"]] == thing["label"] for thing in wanted)
    assert notices == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("user-custom-blocks.pt", r"(?s)know: nn\.modules\.esp_conv\.DSConv.*nn\.modules\.esp_block\.C3k.*ONNX"),
        ("user-state-dict.pth", "is a state dict"),
    ],
)
def test_a_real_file_without_a_known_network_is_refused(name, words):
    with pytest.raises(InputError, match=words):
        read_export(shared(f"checkpoints/{name}"))


def seen(path, colour=(0, 0, 255), **options):
    """What the made-up network finds where the cell in column 1 of row 0 has this colour."""
    picture = np.zeros((64, 64, 3), np.uint8)
    picture[:32, 32:] = colour
    found = opened(path, **options)(picture)
    rows = zip(found.labels, found.scores.tolist(), found.xyxy.tolist(), strict=True)
    return [(label, round(score, 3), box) for label, score, box in rows]


RED_CELL = [("bright", 0.982, [32, 0, 64, 32])]
"""sigmoid(8 × 1 - 4)"""


def fused():
    model = network()
    first = model["model"][0]
    del first.state["_modules"]["bn"]
    first["conv"].state["_parameters"] |= {"bias": floats([-1])}
    first["conv"].state["_parameters"]["weight"] *= 2
    first.state["forward"] = Call("__builtin__.getattr", (first, "forward_fuse"))
    return finished(model)


def early_8_0():
    model = network()
    model["model"][0].name, model["model"][1].name = f"{ULTRALYTICS}.Conv", f"{ULTRALYTICS}.Detect"
    model.state["args"] = Call("ultralytics.yolo.utils.IterableSimpleNamespace", state={"imgsz": [64, 64]})
    model["model"][0].state["_buffers"] = {"total_ops": floats([0])}
    return {"model": model}


def distilling():
    student = network()
    student["model"][0].state["_forward_hooks"] = {1: Call("ultralytics.nn.distill_model.FeatureHook")}
    return finished(module("ultralytics.nn.distill_model.DistillationModel", {"student_model": student}))


@pytest.mark.parametrize(
    "content",
    [finished, fused, early_8_0, distilling, lambda: finished(network(names=("a", "b")), ema=network())],
    ids=["finished", "fused", "early 8.0", "distilling", "interrupted"],
)
def test_each_way_of_saving_gives_the_answer_worked_out_by_hand(tmp_path, content):
    assert seen(save(tmp_path / "best.pt", content())) == RED_CELL


def test_the_format_before_zips_and_a_checkpoint_saved_as_a_zip_open(tmp_path):
    assert seen(save_unzipped(tmp_path / "old.pt", finished())) == RED_CELL
    assert seen(save(tmp_path / "best.zip", finished(), compression=zipfile.ZIP_DEFLATED)) == RED_CELL


def test_a_network_takes_rgb_or_grey_as_it_was_trained(tmp_path):
    assert seen(save(tmp_path / "rgb.pt", finished()), (255, 255, 0)) == []
    grey = save(tmp_path / "grey.pt", finished(network(channels=1)))
    assert (seen(grey, (255, 255, 255)), seen(grey, (0, 0, 255))) == (RED_CELL, [])


def test_it_runs_at_any_size_and_by_default_at_its_training_size_rounded_up(tmp_path):
    path = save(tmp_path / "best.pt", finished(train_args={"imgsz": 120}))
    assert opened(path).network((1280, 720)).engine.size == (128, 128)
    assert opened(path, input_size="auto").network((1280, 720)).engine.size == (128, 96)
    assert seen(path, input_size=(64, 64)) == RED_CELL


def test_a_network_that_fusing_left_only_its_one_to_one_branches_gives_final_objects(tmp_path):
    model = network()
    branches = model["model"][1].state["_modules"]
    branches |= {"one2one_cv2": branches["cv2"], "one2one_cv3": branches["cv3"], "cv2": None, "cv3": None}
    path = save(tmp_path / "best.pt", finished(model))
    assert opened(path).spec.head.suppressed
    assert seen(path) == RED_CELL
    branches["cv2"] = branches["cv3"] = container(module(f"{NN}.linear.Identity"), kind="ModuleList")  # as 8.3 does
    assert seen(save(tmp_path / "older.pt", finished(model))) == RED_CELL


def test_a_classifier_is_normalised_as_its_transforms_say(tmp_path):
    first = network()["model"][0]
    linear = module(f"{NN}.linear.Linear", _parameters={"weight": floats([[0], [1]])})
    pool = module(f"{NN}.pooling.AdaptiveAvgPool2d", output_size=1)
    children = {"conv": first, "pool": pool, "drop": module(f"{NN}.dropout.Dropout"), "linear": linear}
    normalize = module("torchvision.transforms.transforms.Normalize", mean=(0.5, 0, 0), std=floats([0.25, 1, 1]))
    model = module(
        "ultralytics.nn.tasks.ClassificationModel",
        {"model": container(module(f"{ULTRALYTICS}.head.Classify", children, f=-1))},
        transforms=Call("torchvision.transforms.transforms.Compose", state={"transforms": [normalize]}),
    )
    found = opened(save(tmp_path / "best.pt", finished(model)))(np.full((64, 64, 3), 255, np.uint8))
    assert found.scores[0] == pytest.approx(1 / (1 + np.exp(-3)), abs=1e-4)  # 2 × (1 - 0.5) / 0.25 - 1


def test_a_training_run_opens_as_its_best_weights(tmp_path):
    run = tmp_path / "train2"
    save(run / "weights/last.pt", finished())
    assert looks_like_model(run)
    assert read_export(run).path.name == "last.pt"
    for name in ("best.pt", "epoch10.pt"):
        save(run / "weights" / name, finished())
    assert {read_export(folder).path.name for folder in (tmp_path, run, run / "weights")} == {"best.pt"}
    write_onnx(run / "weights/best.onnx", [[1, 6, 84]])
    assert (read_export(run).path.name, read_export(run / "weights").path.name) == ("best.pt", "best.onnx")
    save(tmp_path / "train3/weights/best.pt", finished())
    with pytest.raises(InputError, match="2 models: train2, train3"):
        read_export(tmp_path)


def test_a_function_that_a_checkpoint_asks_for_is_neither_imported_nor_called(tmp_path, monkeypatch):
    marker = tmp_path / "marker"
    (tmp_path / "stranger.py").write_text(f"open({str(marker)!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    asked = [Call("os.mkdir", (str(marker),)), Call("stranger.anything")]
    assert seen(save(tmp_path / "extra.pt", finished(extra=asked))) == RED_CELL
    with pytest.raises(InputError, match="holds no network"):
        read_export(save(tmp_path / "alone.pt", asked[0]))
    assert not marker.exists()
    pickle.loads(pickled(asked[0], []))  # The same bytes do have an effect on the usual reader.
    assert marker.exists()


def hold_itself(model, first, last):
    first.name, first.state["_modules"] = f"{NN}.container.Sequential", {"0": first}


def rename(block, name):
    block.name = name


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda _, first, last: rename(first, "mine.conv.Conv"), r"does not know: mine\.conv\.Conv\."),
        (lambda _, first, last: rename(first["conv"], "mine.Conv2d"), r"does not know: mine\.Conv2d\."),
        (lambda model, *_: rename(model, "__main__.DetectionModel"), r"does not know: __main__\.DetectionModel"),
        (lambda _, first, last: first.state.update(gain=2), r"conv\.Conv at model\.0 .* also has 'gain'"),
        (lambda _, first, last: first.state["_modules"].update(se=first["act"]), "also has 'se'"),
        (lambda _, first, last: first.state.update(_parameters={"alpha": floats([1])}), "also has 'alpha'"),
        (lambda _, first, last: first.state.update(_forward_hooks={0: Named("mine.hook")}), "'_forward_hooks'"),
        (lambda _, first, last: first.state.update(forward=Named("mine.forward")), "also has 'forward'"),
        (lambda _, first, last: first.state["_modules"].pop("act"), "lacks 'act'"),
        (hold_itself, "limit of 20,000 modules in 24 levels"),
        (lambda _, first, last: last.state.update(f=[5]), "reads layer 5"),
        (lambda _, first, last: last.state.update(nc=3), "2 channels where 3 belong"),
        (lambda _, first, last: first["bn"].state["_buffers"].update(running_var=floats([np.nan])), "diverged"),
        (lambda model, *_: model.state.update(yaml={"channels": 10}), "10 channels"),
        (lambda model, *_: rename(model, "ultralytics.nn.tasks.WorldModel"), r"(?s)YOLO-World.*yolo export .*my best"),
        (lambda model, *_: rename(model, "ultralytics.nn.tasks.YOLOESegModel"), r"(?s)YOLOE.*format=onnx"),
        (lambda _, first, last: rename(last, f"{ULTRALYTICS}.head.RTDETRDecoder"), r"(?s)RT-DETR.*format=onnx"),
        (lambda _, first, last: rename(last, f"{ULTRALYTICS}.head.SemanticSegment"), r"semantic.*\n.*tasks"),
        (lambda model, *_: rename(model, "ultralytics.nn.tasks.DepthModel"), r"depth.*\n.*tasks"),
    ],
    ids=range(19),
)
def test_a_network_that_would_be_misread_is_refused_with_the_cause(tmp_path, change, words):
    model = network()
    change(model, *model["model"].state["_modules"].values())
    with pytest.raises(InputError, match=words) as refusal:
        read_export(save(tmp_path / "my best.pt", finished(model)))
    assert refusal.value.remedy


def test_a_refused_checkpoint_is_sent_to_the_exporter_that_can_read_it(tmp_path):
    def remedy(model):
        with pytest.raises(InputError, match="does not know") as refusal:
            read_export(save(tmp_path / "best.pt", finished(model)))
        return refusal.value.remedy

    model = network()
    first, last = model["model"].state["_modules"].values()
    rename(first, "mine.Conv")
    assert "yolo export" in remedy(model) and "export.py" not in remedy(model)
    rename(model, "models.yolo.Model")
    rename(last, "models.yolo.IDetect")
    assert f"export.py --weights {tmp_path / 'best.pt'} --grid" in remedy(model) and "yolo export" not in remedy(model)
    rename(model, "yolov6.models.yolo.Model")
    rename(last, "yolov6.models.effidehead.Detect")
    assert "export.py" not in remedy(model) and "yolo export" not in remedy(model)


def test_files_that_hold_no_network_are_each_named(tmp_path):
    weights = {"model.0.conv.weight": floats([1])}
    with pytest.raises(InputError, match="is a state dict"):
        read_export(save(tmp_path / "nested.pt", {"epoch": 3, "model": weights}))
    with pytest.raises(InputError, match="is a TorchScript program"):
        read_export(save(tmp_path / "script.pt", weights, {"constants.pkl": b"."}))


@pytest.mark.parametrize("write", [save, save_unzipped])
@pytest.mark.parametrize("share", [0.05, 0.5, 0.999])
def test_a_cut_off_checkpoint_is_called_that(tmp_path, write, share):
    path = write(tmp_path / "best.pt", finished())
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(InputError, match=r"^best\.pt is cut off"):
        read_export(path)


def test_sizes_past_the_limits_are_refused_before_they_are_unpacked(tmp_path):
    with pytest.raises(InputError, match="pickle of 17 MiB: the limit is 16 MiB"):
        read_export(save(tmp_path / "long.pt", Raw(bytes(17 << 20)), compression=zipfile.ZIP_DEFLATED))
    with pytest.raises(InputError, match="nested deeper than the limit"):
        read_export(save(tmp_path / "deep.pt", Raw(b"N" + b"\x85" * 100_000)))
    data = bytearray(save(tmp_path / "big.pt", finished()).read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 3 << 30)  # the last member's unpacked size
    (tmp_path / "big.pt").write_bytes(data)
    with pytest.raises(InputError, match="unpacks to 3,072 MiB: the limit is 2,048 MiB"):
        read_export(tmp_path / "big.pt")


def places_in(value):
    """Every entry of every dict in a checkpoint."""
    if isinstance(entries := value.state if isinstance(value, Call) else value, dict):
        for key, inner in entries.items():
            yield entries, key
            yield from places_in(inner)


ODD_VALUES = [None, 0, -1, 1 << 70, 0.5, "x", (), (0, 0), [[]], {}, Named("a.b"), Call("a.b"), floats(1), floats([])]


@given(st.integers(0, len(list(places_in(finished()))) - 1), st.sampled_from([*ODD_VALUES, floats([[7, np.inf]])]))
def test_any_value_in_any_place_opens_or_gets_a_message(tmp_path_factory, place, value):
    content = finished()
    entries, key = list(places_in(content))[place]
    entries[key] = value
    with suppress(InputError):
        opened(save(tmp_path_factory.getbasetemp() / "odd.pt", content))


@pytest.mark.filterwarnings("ignore:invalid .*escape")
@given(st.sampled_from([save, save_unzipped]), st.integers(-900, 2500), st.binary(min_size=1, max_size=4))
def test_any_damaged_bytes_open_or_get_a_message(tmp_path_factory, write, place, damage):
    path = write(tmp_path_factory.getbasetemp() / "damaged.pt", finished())
    data = bytearray(path.read_bytes())
    data[place : place + len(damage)] = damage
    path.write_bytes(data)
    with suppress(InputError):
        read_export(path)
