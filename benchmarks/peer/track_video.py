"""Ultralytics' `track` over one video, for benchmarks/scan.py. It runs in the peer's environment.

python benchmarks/peer/track_video.py MODEL VIDEO STRIDE
"""

import sys
import time

from ultralytics import YOLO


def main() -> None:
    """Print the CPU seconds from the first result to the last, which leaves out the imports and the compiling."""
    model, video, stride = sys.argv[1:]
    results = YOLO(model, task="detect").track(video, stream=True, vid_stride=int(stride), verbose=False)
    next(results)
    started = time.process_time()
    for _ in results:
        pass
    print(time.process_time() - started)


if __name__ == "__main__":
    main()
