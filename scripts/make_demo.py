"""Makes assets/demo.mp4: a slow pan along the three bundled pictures and back, so that it loops."""

import math
from pathlib import Path

import av
import cv2
import numpy as np

ASSETS = Path(__file__).resolve().parent.parent / "assets"
WIDTH, HEIGHT, FPS, FRAMES = 960, 540, 30, 180


def main() -> None:
    pictures = [cv2.imread(str(ASSETS / "pictures" / f"{name}.png")) for name in ("coffee", "astronaut", "chelsea")]
    sizes = [(round(picture.shape[1] * HEIGHT / picture.shape[0]), HEIGHT) for picture in pictures]
    strip = np.hstack([cv2.resize(p, s, interpolation=cv2.INTER_CUBIC) for p, s in zip(pictures, sizes, strict=True)])
    with av.open(str(ASSETS / "demo.mp4"), "w", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", FPS, {"crf": "26", "preset": "slow", "g": "60"})
        stream.width, stream.height = WIDTH, HEIGHT
        for index in range(FRAMES):
            left = round((strip.shape[1] - WIDTH) * (0.5 - 0.5 * math.sin(2 * math.pi * (index / FRAMES + 0.08))))
            view = np.ascontiguousarray(strip[:, left : left + WIDTH])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view, "bgr24")))
        container.mux(stream.encode())


if __name__ == "__main__":
    main()
