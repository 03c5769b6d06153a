import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoloscope.catalog.titles import model_title, model_titles


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("yolo11n", "yolo11n"),
        ("/data/models/helmets.pt", "helmets.pt"),
        ("/data/bestiary.pt", "bestiary.pt"),
        ("/data/shop/runs/detect/train2/weights/best.pt", "shop/train2/best.pt"),
        ("/data/shop/runs/detect/train/weights/best_openvino_model", "shop/train/best_openvino_model"),
        ("/data/shop/runs/detect/night/weights/last.pt", "night/last.pt"),
        ("/data/shop/runs/detect/train2", "shop/train2"),
        ("/data/shop/runs/train/weights/best.pt", "shop/train/best.pt"),
        (r"C:\shop\runs\train\exp3\weights\best.pt", "shop/exp3/best.pt"),
        ("hf://me/pets/best.pt", "pets/best.pt"),
    ],
)
def test_a_title_names_the_run_where_the_file_does_not(name, title):
    assert model_title(name) == title


def test_a_file_in_the_working_folder_is_named_after_that(tmp_path, monkeypatch):
    (weights := tmp_path / "night" / "weights").mkdir(parents=True)
    (weights / "best.pt").touch()
    monkeypatch.chdir(weights)
    assert model_title("best.pt") == "night/best.pt"


def test_only_the_titles_that_would_be_the_same_grow():
    titles = model_titles(["/data/a/v1/weights/best.pt", "/data/b/v1/weights/best.pt", "/data/c/cars.pt"])
    assert list(titles.values()) == ["a/v1/best.pt", "b/v1/best.pt", "cars.pt"]


@given(st.lists(st.lists(st.sampled_from(["a", "runs", "train", "weights", "best.pt"]), max_size=5), max_size=4))
def test_models_that_are_shown_together_never_share_a_title(paths):
    names = {"/".join(["/nowhere", *parts]) for parts in paths}
    assert len(set(model_titles(names).values())) == len(names)
