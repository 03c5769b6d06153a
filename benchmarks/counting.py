"""Objects at rest, visits and crossings against their targets, with and without --skip-still, at 10 and 5 FPS.

    python benchmarks/counting.py [--only rest|vehicles|people] [--model FOLDER]

The exit code is 1 if a target is missed.
"""

import argparse
import itertools
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

import yoloscope
from yoloscope.analytics.counters import LineCounter, Moment, Position, hysteresis_px
from yoloscope.model.model import Model
from yoloscope.regions import Event, Line, Region, Zone

SHARED = Path(__file__).resolve().parents[2] / "shared"
SETTINGS = [{"fps": fps, "skip_still": skips} for fps in (10, 5) for skips in (False, True)]
VEHICLES = "car,truck,bus"
BRIDGED_SECONDS, SHORTEST_SECONDS = 2.0, 0.5
"""In the labels, a visit bridges gaps of up to the first, and lasts at least the second."""
MOST_ERRORS = {"visits": 10, "mean length": 10, "horizontal": 7, "vertical": 7}
"""In percent."""

KERB = 0, 170, 330, 130, 330, 350, 0, 350
PARKED = {
    "yard": ((470, 290, 640, 290, 640, 345, 470, 345), "car", 1),
    "parked-hidden": (KERB, VEHICLES, 4),
    "parked-dark": (KERB, VEHICLES, 4),
}
"""For each clip, a zone, the classes, and how many of them stay there."""
PASSING = {"highway": ((0, 130, 300, 130), 27), "side-street": ((0, 230, 640, 230), 4)}


class Survey(NamedTuple):
    """Lines and zones on a labelled clip."""

    video: Path
    labels: Path
    fps: float
    regions: list[Region]


def rectangle(left: float, top: float, right: float, bottom: float) -> Zone:
    points = (left, top), (right, top), (right, bottom), (left, bottom)
    return Zone(f"zone {left} {top} {right} {bottom}", points)


def lines(width: int, height: int, xs: Iterable[int], ys: Iterable[int]) -> list[Region]:
    vertical = [Line(f"vertical {x}", ((x, 0), (x, height))) for x in xs]
    return [*vertical, *(Line(f"horizontal {y}", ((0, y), (width, y))) for y in ys)]


def random_zones(seed: int, count: int, centres: Sequence[int], sides: Sequence[int]) -> list[Region]:
    """Make rectangles on a picture. Centres and sides are each the least x and y, and then the greatest."""
    random = np.random.default_rng(seed)
    middles = random.integers(centres[:2], centres[2:], (count, 2))
    halves = random.integers(sides[:2], sides[2:], (count, 2)) // 2
    return [rectangle(*corners) for corners in np.hstack((middles - halves, middles + halves)).tolist()]


def vtest(regions: list[Region]) -> Survey:
    return Survey(SHARED / "tracking/vtest.avi", SHARED / "tracking/gt.txt", 10, regions)


SURVEYS = {
    "vtest.avi, tuned on": vtest(
        [
            rectangle(250, 190, 700, 400),
            *random_zones(1, 11, (200, 220, 570, 380), (120, 80, 390, 260)),
            *lines(768, 576, range(288, 481, 32), range(200, 381, 20)),
        ]
    ),
    "vtest.avi, set aside": vtest(
        [
            *random_zones(2, 20, (200, 220, 570, 380), (120, 80, 390, 260)),
            *lines(768, 576, range(150, 701, 50), range(190, 391, 20)),
        ]
    ),
    "TUD-Stadtmitte, set aside": Survey(
        SHARED / "tracking/more/TUD-Stadtmitte/clip.mp4",
        SHARED / "tracking/more/TUD-Stadtmitte/gt.txt",
        25,
        [
            *random_zones(3, 10, (200, 280, 500, 320), (150, 120, 280, 200)),
            *lines(640, 480, range(150, 601, 50), range(250, 321, 10)),
        ],
    ),
}


def labelled_lengths(survey: Survey, zone: Region) -> list[float]:
    """The length of each visit that the labelled people's feet make to a zone."""
    rows, contour = np.loadtxt(survey.labels, delimiter=","), np.array(zone.points, np.float32)
    lengths = []
    for person in np.unique(rows[:, 1]):
        times = [
            number / survey.fps
            for number, _, left, top, width, height in rows[rows[:, 1] == person, :6].tolist()
            if cv2.pointPolygonTest(contour, (left + width / 2, top + height), False) >= 0
        ]
        visits = np.split(times, np.flatnonzero(np.diff(times) > BRIDGED_SECONDS) + 1)
        lengths += [float(visit[-1] - visit[0]) for visit in visits if len(visit)]
    return [length for length in lengths if length >= SHORTEST_SECONDS]


def labelled_crossings(survey: Survey, line: Line) -> int:
    """How often the labelled people's feet cross a line, with the same hysteresis as detections have."""
    rows = np.loadtxt(survey.labels, delimiter=",")[:, :6]
    positions = [
        Position(int(person), "person", (left + width / 2, top + height), hysteresis_px((0, 0, width, height)))
        for _, person, left, top, width, height in rows.tolist()
    ]
    counter, now = LineCounter(line), Moment("", 0, 0, None)
    return len([*counter.see(now, positions), *counter.forget(now, sorted({each.track_id for each in positions}))])


def labelled_figures(survey: Survey) -> dict[str, dict[str, float]]:
    """For each measure, the labels' value at each region."""
    figures: dict[str, dict[str, float]] = {measure: {} for measure in MOST_ERRORS}
    for region in survey.regions:
        if isinstance(region, Line):
            figures[region.name.split()[0]][region.name] = labelled_crossings(survey, region)
        else:
            lengths = labelled_lengths(survey, region)
            figures["visits"][region.name] = len(lengths)
            figures["mean length"][region.name] = float(np.mean(lengths))
    return figures


def counted_figure(measure: str, events: Sequence[Event]) -> float:
    """What one region's events give for a measure."""
    if measure == "mean length":
        return float(np.mean([event.seconds or 0 for event in events if event.event == "leave"]))
    return sum(event.event in ("enter", "cross") for event in events)


def errors(labelled: dict[str, dict[str, float]], events: Sequence[Event]) -> dict[str, tuple[float, float]]:
    """For each measure, in percent: the error of its sum over the regions, and the sum of each region's own error."""
    found = {}
    for measure, values in labelled.items():
        counted = [counted_figure(measure, [event for event in events if event.name == name]) for name in values]
        differences = 100 * np.subtract(counted, list(values.values())) / sum(values.values())
        found[measure] = float(differences.sum()), float(np.abs(differences).sum())
    return found


def events_of(video: Path, model: Model, **options: Any) -> list[Event]:
    return [event for result in yoloscope.run(video, model, **options) for event in result.events]


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def title(settings: dict[str, Any]) -> str:
    rate = f"{settings['fps']} FPS" if settings["fps"] else "Full rate"
    return f"{rate}, `--skip-still`" if settings["skip_still"] else rate


def rest(model: Model) -> bool:
    print_row("Entries", *(f"{clip} ({count})" for clip, (*_, count) in PARKED.items()))
    met = True
    for settings in SETTINGS:
        entries = []
        for clip, (zone, classes, count) in PARKED.items():
            video = SHARED / f"fixed-cameras/{clip}.mp4"
            events = events_of(video, model, classes=classes, zones={"bay": zone}, anchor_point="bottom", **settings)
            entries.append(sum(event.event == "enter" for event in events))
            met &= entries[-1] == count
        print_row(title(settings), *entries)
    return met


def vehicles(model: Model) -> bool:
    print_row("Crossings", *(f"{clip} ({count})" for clip, (_, count) in PASSING.items()))
    met = True
    for settings in ({"fps": None, "skip_still": False}, {"fps": None, "skip_still": True}, *SETTINGS):
        crossings = []
        for clip, (line, count) in PASSING.items():
            video = SHARED / f"fixed-cameras/{clip}.mp4"
            crossings.append(len(events_of(video, model, classes=VEHICLES, lines={"road": line}, **settings)))
            met &= crossings[-1] == count
        print_row(title(settings), *crossings)
    return met


def people(model: Model) -> bool:
    print("Each cell has the error of the total, and in brackets the mean error of one region. The second is judged.")
    print_row("Against the labels", *MOST_ERRORS)
    met = True
    for name, survey in SURVEYS.items():
        labelled = labelled_figures(survey)
        shapes: dict[str, Any] = {"lines": {}, "zones": {}}
        for region in survey.regions:
            shapes["lines" if isinstance(region, Line) else "zones"][region.name] = [*itertools.chain(*region.points)]
        for settings in SETTINGS:
            events = events_of(survey.video, model, classes="person", anchor_point="bottom", **shapes, **settings)
            found = errors(labelled, events)
            print_row(f"{name}, {title(settings)}", *(f"{total:+.1f}% ({each:.1f}%)" for total, each in found.values()))
            if survey.video.name == "vtest.avi":  # The other has too few people for a target.
                met &= all(found[measure][1] <= most for measure, most in MOST_ERRORS.items())
    return met


def main() -> int:
    parts = {"rest": rest, "vehicles": vehicles, "people": people}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=list(parts))
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir")
    options = parser.parse_args()
    for needed in (SHARED / "fixed-cameras", SHARED / "tracking", options.model):
        if not needed.exists():
            parser.error(f"{needed} does not exist")
    model, missed = yoloscope.load(options.model), False
    for name in [options.only] if options.only else parts:
        met = parts[name](model)
        print(f"{name}: {'met' if met else 'MISSED'}\n")
        missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
