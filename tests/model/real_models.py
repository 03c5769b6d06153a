"""Runs the models of ../shared, and compares them with their references."""

from tests.model.made_up import opened
from tests.reference import mismatches, reference
from tests.support import shared
from yoloscope.imaging.image_file import read_picture
from yoloscope.model.identify.hints import Hints
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Frame, Result


def objects(model, picture):
    pixels = read_picture(shared(f"pictures/{picture}"))
    return Result(Frame(ArrayPicture(pixels)), model(pixels)).to_dict()["objects"]


def assert_matches(model, name, folder=""):
    expected = reference(name, folder)
    for picture, wanted in expected["pictures"].items():
        assert mismatches(objects(model, picture), wanted, 0.75 if expected["by"] == "numpy" else 0.85) == [], picture


def assert_opens_and_matches(name):
    fit = "letterbox" if reference(name).get("options") else None
    model = opened(shared(f"models/{name}"), overrides=Hints(fit=fit))
    assert_matches(model, name)
    for wanted in (thing for things in reference(name)["pictures"].values() for thing in things):
        assert model.labels[wanted["class_id"]].replace("_", " ") == wanted["label"].replace("_", " ")
