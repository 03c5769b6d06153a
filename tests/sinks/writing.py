"""Drives a run's outputs as a pipeline does, with made-up objects."""

import csv
from contextlib import contextmanager
from pathlib import Path

from tests.sources.material import result
from yoloscope.config import Config
from yoloscope.errors import ignore
from yoloscope.pipeline.output_files import OutputFiles
from yoloscope.results import Result
from yoloscope.sinks.sink import Update
from yoloscope.sources.opening import expand, open_source

LABELS = ("person", "car")


def plain(result):
    return result.frame.pixels


class Planned(OutputFiles):
    """The outputs of sources that all have the same options."""

    def __init__(self, texts, notify=ignore, protected=(), draw=plain, **options):
        self.shared = Config.parse(**options)
        super().__init__([self.shared.but(source=text) for text in texts], notify, protected, draw)

    def sinks_of(self, text):
        return self.sinks(self.shared.but(source=text))


def feed(sinks, source, labels=LABELS, found=None):
    """Every frame of the source, each with one object."""
    for sink in sinks:
        sink.begin(source, labels)
    for frame in source:
        for sink in sinks:
            sink.write(Update.of(Result(frame, found or result().detections)))
    for sink in sinks:
        sink.close()


def run(*sources, notify=ignore, labels=LABELS, found=None, protected=(), **plan):
    texts = [text for source in sources for text in expand(source)]
    with Planned(texts, notify=notify, protected=protected, **plan) as outputs:
        for text in texts:
            with open_source(text) as source:
                feed(outputs.sinks_of(text), source, labels, found)
    return outputs.written


@contextmanager
def begun(text="demo", labels=LABELS, notify=ignore, **plan):
    """The one sink of a plan."""
    with Planned([text], notify=notify, **plan) as outputs, open_source(text) as source:
        (sink,) = outputs.sinks_of(text)
        sink.begin(source, labels)
        yield sink


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
