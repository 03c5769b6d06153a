"""Zoom and pan: which part of a picture is shown, and the mapping between it and the screen."""

from dataclasses import dataclass, replace

from yoloscope.draw.look import View
from yoloscope.pictures import Size
from yoloscope.regions import Point

MAX_ZOOM = 32.0
PANE_GAP_PX = 4


@dataclass(frozen=True)
class Viewport:
    size: Size = (640, 360)
    """The room on the screen, in device pixels."""
    pixel_ratio: float = 1.0
    zoom: float = 1.0
    """At 1 the whole picture just fits."""
    centre: Point = (0.5, 0.5)
    """As fractions of the unmirrored picture."""

    def view(self, picture: Size, panes: int = 1) -> View:
        """What each of so many panes, side by side, shows."""
        room = max(1, (self.size[0] - PANE_GAP_PX * (panes - 1)) // panes), max(1, self.size[1])
        scale = min(room[0] / picture[0], room[1] / picture[1]) * self.zoom
        x, width, width_px = _span(picture[0], room[0], scale, self.centre[0])
        y, height, height_px = _span(picture[1], room[1], scale, self.centre[1])
        return View((x, y, width, height), (width_px, height_px), self.pixel_ratio)

    def zoomed(self, factor: float, about: Point, picture: Size, panes: int = 1) -> "Viewport":
        """Zoom so that the source point `about` stays where it is on the screen."""
        zoom = max(1.0, min(self.zoom * factor, MAX_ZOOM))
        x, y, width, height = self.view(picture, panes).rect
        share = 1 - self.zoom / zoom
        shift = (about[0] - x - width / 2) * share, (about[1] - y - height / 2) * share
        centre = (x + width / 2 + shift[0]) / picture[0], (y + height / 2 + shift[1]) / picture[1]
        return replace(self, zoom=zoom, centre=centre)

    def panned(self, by: Point, picture: Size, panes: int = 1) -> "Viewport":
        """Move the view by source pixels."""
        x, y, width, height = self.view(picture, panes).rect
        return replace(self, centre=((x + width / 2 + by[0]) / picture[0], (y + height / 2 + by[1]) / picture[1]))


def _span(length: int, room_px: int, scale: float, centre: float) -> tuple[float, float, int]:
    if round(length * scale) <= room_px:
        return 0, length, max(1, round(length * scale))
    shown = room_px / scale
    return max(0, min(centre * length - shown / 2, length - shown)), shown, room_px


def to_view(point: Point, view: View, mirror: bool) -> Point:
    """A source point in the pixels of a rendered view."""
    x, y, width, height = view.rect
    across = (point[0] - x) / width
    return (1 - across if mirror else across) * view.size[0], (point[1] - y) / height * view.size[1]


def to_source(point: Point, view: View, mirror: bool) -> Point:
    x, y, width, height = view.rect
    across = point[0] / view.size[0]
    return x + (1 - across if mirror else across) * width, y + point[1] / view.size[1] * height
