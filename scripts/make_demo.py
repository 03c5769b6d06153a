"""Makes assets/demo.mp4: the three bundled pictures glide past in two lanes, so that each crosses the middle once.

The upper lane goes right and the lower one left. Each moves by its own length, so the clip loops.
"""

from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray

ASSETS = Path(__file__).resolve().parent.parent / "assets"
WIDTH, HEIGHT, FPS, FRAMES = 960, 540, 30, 180
CARD_HEIGHT, CORNER, STEP_PX = 216, 22, 7
LANE_LENGTH = STEP_PX * FRAMES
# Left, top, right and bottom. The astronaut's leaves out a helmet that models take for a second person.
CROPS = {"astronaut": (75, 0, 365, 340), "coffee": (72, 12, 484, 392), "chelsea": (0, 0, 451, 300)}
# The cup and its saucer are cut out by these ellipses, centre and radii, or the table would cross with them.
CUT_OUTS = {"coffee": (((291, 112), (118, 94)), ((278, 228), (200, 160)))}
# Each lane's top, its direction, and where its cards' centres start. No picture leaves in one lane just as its
# twin comes in beside it, which would look like one object turning round.
LANES = (
    (40, 1, {"astronaut": 270, "chelsea": 690, "coffee": 1110}),
    (298, -1, {"coffee": 270, "chelsea": 690, "astronaut": 1110}),
)


def card(name: str) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Its pixels, and its opacity."""
    left, top, right, bottom = CROPS[name]
    width = round((right - left) * CARD_HEIGHT / (bottom - top))
    picture = cv2.imread(str(ASSETS / "pictures" / f"{name}.png"))
    ys, xs = np.ogrid[top:bottom, left:right]
    if name in CUT_OUTS:
        inside = np.any([np.hypot((xs - x) / rx, (ys - y) / ry) <= 1 for (x, y), (rx, ry) in CUT_OUTS[name]], axis=0)
    else:
        nearest = xs.clip(left + CORNER, right - CORNER), ys.clip(top + CORNER, bottom - CORNER)
        inside = np.hypot(xs - nearest[0], ys - nearest[1]) <= CORNER
    parts = picture[top:bottom, left:right], inside.astype(np.float32)
    pixels, opacity = (cv2.resize(part, (width, CARD_HEIGHT), interpolation=cv2.INTER_AREA) for part in parts)
    return pixels, opacity[..., None]


def frame(index: int, cards: dict[str, tuple[NDArray[np.uint8], NDArray[np.float32]]]) -> NDArray[np.uint8]:
    """It is drawn wider than the clip, so that a card leaves on one side before it comes back on the other."""
    margin = LANE_LENGTH - WIDTH
    canvas = np.empty((HEIGHT, LANE_LENGTH, 3), np.float32)
    canvas[:] = np.linspace((74, 60, 50), (46, 37, 31), HEIGHT)[:, None]
    for top, direction, centres in LANES:
        for name, centre in centres.items():
            pixels, opacity = cards[name]
            left = centre + margin // 2 + direction * STEP_PX * index - pixels.shape[1] // 2
            place = slice(top, top + CARD_HEIGHT), (left + np.arange(pixels.shape[1])) % LANE_LENGTH
            canvas[place] += (pixels - canvas[place]) * opacity
    return np.ascontiguousarray(canvas[:, margin // 2 : margin // 2 + WIDTH].round().astype(np.uint8))


def main() -> None:
    cards = {name: card(name) for name in CROPS}
    with av.open(str(ASSETS / "demo.mp4"), "w", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", FPS, {"crf": "23", "preset": "slow", "g": "60"})
        stream.width, stream.height = WIDTH, HEIGHT
        for index in range(FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame(index, cards), "bgr24")))
        container.mux(stream.encode())


if __name__ == "__main__":
    main()
