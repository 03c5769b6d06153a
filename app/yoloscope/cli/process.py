"""Process-wide settings that a program may make, and a library may not."""

import os
import sys


def tune_process(*, converts_models: bool = False) -> None:
    """Call it before NumPy, OpenCV or OpenVINO is imported."""
    # The stages already run side by side on small arrays. These pools' idle threads would spin on OpenVINO's cores.
    for pool in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    if not converts_models and "openvino" not in sys.modules:
        # OpenVINO imports its model converter if it can, which takes half of its import time.
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
