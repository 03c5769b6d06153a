"""Data sets and detections that are small enough to score by hand."""

from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from yoloscope.config import Config
from yoloscope.errors import ignore
from yoloscope.results import Detections
from yoloscope.tools.eval.dataset import Dataset, GroundTruth, LabelSummary, Sample
from yoloscope.tools.eval.diagnosis import diagnose
from yoloscope.tools.eval.scoring import Matcher, Scored

NAMES = ("cat", "dog", "fox")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def label(class_id, *xyxy, **more):
    return GroundTruth(class_id, xyxy, (xyxy[2] - xyxy[0]) * (xyxy[3] - xyxy[1]), **more)


def detected(*rows, names=NAMES, task="detect", **more):
    """Each row is a class, a score and a box."""
    table = np.array(rows, np.float32).reshape(-1, 6)
    return Detections(table[:, 2:], table[:, 1], table[:, 0].astype(np.int64), names, task, **more)


def dataset_of(pictures, names=NAMES, form="yolo", paths=None):
    summary = LabelSummary()
    for labels in pictures:
        summary.add_picture(labels)
    paths = paths or [Path(f"{n}.jpg") for n in range(len(pictures))]
    samples = [Sample(path, lambda size, own=own: own) for path, own in zip(paths, pictures, strict=True)]
    return Dataset("set", form, names, samples, summary)


def matcher_for(dataset, names=NAMES, task="detect", notify=ignore, **options):
    return Matcher(SimpleNamespace(name="m", labels=names, task=task), Config.parse(**options), dataset, notify)


def evaluated(dataset, found, size=(200, 200), notify=ignore):
    matcher = matcher_for(dataset, found[0].class_names, found[0].task, notify)
    for picture, each in enumerate(found):
        matcher.add(picture, each, size)
    return matcher.evaluation()


def scored(dataset, found, **options):
    evaluation = evaluated(dataset, found)
    return Scored(evaluation, Config.parse(**options), "m", "CPU", "f32", 9.0, diagnose(evaluation))


def parsed(page):
    """A page's tags with their attributes, and its words."""
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), words.append
    parser.feed(page.decode())
    return tags, " ".join(" ".join(words).split())
