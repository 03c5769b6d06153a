"""What to draw, and which part of the picture at what size."""

from dataclasses import dataclass

from yoloscope.pictures import Size


@dataclass(frozen=True)
class Look:
    """The overlay's switches."""

    boxes: bool = True
    masks: bool = True
    labels: bool = True
    """The whole tag: track id, class name and score."""
    scores: bool = True
    skeletons: bool = True
    trails: bool = True
    regions: bool = True
    mask_opacity: float = 0.4
    blur: frozenset[int] = frozenset()
    """Class ids. They are blurred whatever else is switched off."""
    annotate_blurred: bool = False
    """Whether blurred objects get masks, skeletons and labels, which say much of what the blur hides."""
    mirror: bool = False


@dataclass(frozen=True)
class View:
    """A part of the source picture, and the size at which it is shown."""

    rect: tuple[float, float, float, float]
    """x, y, width and height in unmirrored source pixels, inside the picture."""
    size: Size
    """In output pixels."""
    pixel_ratio: float = 1.0
    """Output pixels per logical pixel of the screen."""
