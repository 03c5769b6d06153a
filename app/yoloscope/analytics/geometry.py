"""Plane geometry in picture coordinates, where y points down."""

from collections.abc import Sequence

from yoloscope.regions import Point


def leftness(start: Point, end: Point, point: Point) -> float:
    """Positive if `point` is on the left, looking from `start` to `end`: its distance times the line's length."""
    return (end[1] - start[1]) * (point[0] - start[0]) - (end[0] - start[0]) * (point[1] - start[1])


def polygon_area(points: Sequence[Point]) -> float:
    """The area of a polygon that does not cross itself."""
    return abs(sum(leftness(points[0], points[index - 1], points[index]) for index in range(len(points)))) / 2


def crosses_itself(points: Sequence[Point]) -> bool:
    """Whether two edges that are not neighbours cross or touch."""
    edges = [(points[index - 1], points[index]) for index in range(len(points))]
    return any(
        _segments_meet(*edges[first], *edges[second])
        for first in range(len(edges))
        for second in range(first + 2, len(edges) - (first == 0))
    )


def _segments_meet(a: Point, b: Point, c: Point, d: Point) -> bool:
    for axis in (0, 1):
        if max(a[axis], b[axis]) < min(c[axis], d[axis]) or max(c[axis], d[axis]) < min(a[axis], b[axis]):
            return False
    return leftness(a, b, c) * leftness(a, b, d) <= 0 and leftness(c, d, a) * leftness(c, d, b) <= 0
