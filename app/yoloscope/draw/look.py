"""What to draw, in which colours, and which part of the picture at what size.

Colours depend on nothing but an id, so they are the same in every frame, window and file.
"""

from dataclasses import dataclass

from yoloscope.pictures import Size

Color = tuple[int, int, int]
"""Blue, green, red."""

INK: Color = (28, 22, 18)
WHITE: Color = (255, 255, 255)

SPEED_UNITS = {"km/h": 3.6, "mph": 3600 / 1609.344}
"""What 1 m/s is in each."""


def _bgr(rgb: str) -> Color:
    red, green, blue = bytes.fromhex(rgb)
    return blue, green, red


# All are light enough for dark text. Neighbours differ most, since small models use the first few, and the count is
# prime, so that ids in steps of ten do not meet.
_COLORS = tuple(
    _bgr(rgb)
    for rgb in (
        *("2ED3F0", "FF7EB6", "FFC531", "7BE055", "B794FF", "FF8F45", "35E3B0", "FF7070", "6FA8FF", "DDEB3D"),
        *("EE82F5", "FFB59A", "3FC977", "A9DCFF", "E0AE62", "C9F2A0", "FFC2E2", "5FC4C0", "FFEC8F"),
    )
)


def class_color(class_id: int) -> Color:
    """The colour of a class."""
    return _COLORS[class_id % len(_COLORS)]


def track_color(track_id: int) -> Color:
    """The colour of a track. Ids start at 1."""
    return _COLORS[(track_id - 1) % len(_COLORS)]


@dataclass(frozen=True)
class Look:
    """The overlay's switches."""

    boxes: bool = True
    masks: bool = True
    labels: bool = True
    """The whole tag: track id, class name, speed and score."""
    scores: bool = True
    skeletons: bool = True
    trails: bool = True
    regions: bool = True
    """Lines, zones, ignored areas and the ground."""
    grid: bool = True
    """The ground's metres, where regions are drawn."""
    parts: bool = False
    """The parts of the picture that `--skip-still` inferred."""
    mask_opacity: float = 0.4
    blur: frozenset[int] = frozenset()
    """Class ids. They are blurred whatever else is switched off."""
    annotate_blurred: bool = False
    """Whether blurred objects get masks, skeletons and labels, which say much of what the blur hides."""
    mirror: bool = False
    speed_unit: str = "km/h"

    def speed_text(self, metres_per_second: float) -> str:
        """Spell a speed. Only a slow one gets a decimal."""
        speed = metres_per_second * SPEED_UNITS[self.speed_unit]
        return f"{speed:.{0 if speed >= 9.95 else 1}f} {self.speed_unit}"


@dataclass(frozen=True)
class View:
    """A part of the source picture, and the size at which it is shown."""

    rect: tuple[float, float, float, float]
    """x, y, width and height in unmirrored source pixels, inside the picture."""
    size: Size
    """In output pixels."""
    pixel_ratio: float = 1.0
    """Output pixels per logical pixel of the screen."""
