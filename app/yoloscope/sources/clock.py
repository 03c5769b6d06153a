"""The clock that a played file keeps to."""

from dataclasses import dataclass

SPEEDS = (0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 4.0, 8.0)


@dataclass(frozen=True)
class Clock:
    """It showed `media_seconds` at the moment `set_at`, and has run at `speed` since."""

    media_seconds: float
    set_at: float
    speed: float

    def reading(self, now: float) -> float:
        return self.media_seconds + (now - self.set_at) * self.speed

    def seconds_until(self, media_seconds: float, now: float) -> float:
        """Real seconds. Negative for a time that has passed."""
        return (media_seconds - self.reading(now)) / self.speed


def next_speed(speed: float, steps: int) -> float:
    nearest = min(range(len(SPEEDS)), key=lambda index: abs(SPEEDS[index] - speed))
    return SPEEDS[max(0, min(nearest + steps, len(SPEEDS) - 1))]
