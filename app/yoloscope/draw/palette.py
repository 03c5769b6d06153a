"""Colours that depend on nothing but an id, so they are the same in every frame, window and file."""

Color = tuple[int, int, int]
"""Blue, green, red."""

INK: Color = (28, 22, 18)
WHITE: Color = (255, 255, 255)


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
