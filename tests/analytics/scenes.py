"""Made-up scenes, whose right answers are known by construction."""

from itertools import pairwise

import numpy as np

from yoloscope.results import Detections, Frame

NAMES = ("person", "car", "truck")


class BlackPicture:
    """Scaling a real one would cost more than tracking in it."""

    size = 640, 480

    def pixels(self, size):
        return np.zeros((size[1], size[0], 3), np.uint8)


def thing(x, y, *, score=0.9, label="person", size=(40, 100)):
    """An object whose centre is at x, y."""
    return x - size[0] / 2, y - size[1] / 2, x + size[0] / 2, y + size[1] / 2, score, NAMES.index(label)


def detections(things, **extra):
    rows = np.array(things, np.float32).reshape(-1, 6)
    return Detections(rows[:, :4].copy(), rows[:, 4].copy(), rows[:, 5].astype(np.int64), NAMES, **extra)


def frame(index, time, source="clip", wall_time=None):
    return Frame(BlackPicture(), source, index, time, wall_time=wall_time)


def play(analysis, scene, *, fps=10, conf=0.25, start=0):
    """The results for a list of frames, each a list of things."""
    return [
        analysis.update(frame(index, index / fps), detections(things), conf)
        for index, things in enumerate(scene, start)
    ]


def walk(*corners, step_px=8, **look):
    """One object that passes through the corners at a steady pace."""
    scene = []
    for start, end in pairwise(corners):
        steps = max(1, round(np.hypot(end[0] - start[0], end[1] - start[1]) / step_px))
        scene += [[thing(x, y, **look)] for x, y in np.linspace(start, end, steps, endpoint=False)]
    return [*scene, [thing(*corners[-1], **look)]]


def events_of(results):
    return [event for result in results for event in result.events]


def ids_of(results):
    return [result.detections.track_ids.tolist() for result in results]
