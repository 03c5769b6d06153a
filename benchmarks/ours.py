"""The jobs of speed.py that the command line has no option for. Each prints a line for each frame."""

import argparse
import collections
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from yoloscope.system.process import tune_process

tune_process()  # as the command line does

import yoloscope
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.options import Thresholds
from yoloscope.sources.opening import open_source


def drawn(model: yoloscope.Model, clip: str, frames: int | None) -> None:
    """The whole pipeline, with every frame drawn at full size and not encoded."""
    for result in itertools.islice(yoloscope.run(clip, model), frames):
        result.draw()
        print(json.dumps({"objects": len(result.detections)}), flush=True)


def limit(model: yoloscope.Model, clip: str, frames: int | None) -> None:
    """Video decoding and inference alone, side by side: no scaling, no head, no results."""
    with open_source(clip) as source:
        engine = model.network(source.size, "throughput").engine
        pixels = fitted_pixels(source.read().picture, place(source.size, engine.size, "letterbox"), 114)
        room = threading.Semaphore(2 * engine.parallelism + 1)

        def infer() -> None:
            with engine.infer(pixels):
                print("{}\n", end="", flush=True)
            room.release()

        with ThreadPoolExecutor(engine.parallelism + 1) as pool:
            for _ in itertools.islice(source, frames):
                room.acquire()
                pool.submit(infer)


def stages(model: yoloscope.Model, clip: str, frames: int | None) -> None:
    """Each stage's CPU time for a frame, with the stages run one after another so that none overlaps another."""
    from yoloscope.model.prediction import Prediction

    spent: collections.Counter[str] = collections.Counter()
    mark = time.process_time()

    def lap(stage: str) -> None:
        nonlocal mark
        spent[stage] += time.process_time() - mark
        mark = time.process_time()

    with open_source(clip) as source:
        network = model.network(source.size, "throughput")
        placement = place(source.size, network.engine.size, "letterbox")
        mark = time.process_time()
        count = sum(1 for _ in itertools.islice(source, frames))
        lap("video decoding")
        source.seek(0)
        for frame in itertools.islice(source, 100):
            time.sleep(0.03)  # the decoder's threads finish reading ahead
            mark = time.process_time()
            pixels = fitted_pixels(frame.picture, placement, 114)
            lap("scaling and letterbox")
            with network.engine.infer(pixels) as outputs:
                time.sleep(0.005)  # OpenVINO's threads stop spinning
                lap("inference")
                candidates, deferred = network.decode(outputs, 0.25)
            prediction = Prediction(frame, candidates, placement, network.head, model.labels, {}, deferred)
            result = yoloscope.Result(frame, prediction.select(Thresholds()))
            lap("head, NMS, and masks or keypoints")
            json.dumps(result.to_dict())
            lap("JSON")
            result.draw()
            lap("full-size picture and drawing")
    print(json.dumps({stage: 1000 * s / (count if stage == "video decoding" else 100) for stage, s in spent.items()}))


def main() -> None:
    jobs = {job.__name__: job for job in (drawn, limit, stages)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("model")
    parser.add_argument("clip")
    parser.add_argument("--frames", type=int)
    arguments = parser.parse_args()
    jobs[arguments.job](yoloscope.load(arguments.model, "CPU"), arguments.clip, arguments.frames)


if __name__ == "__main__":
    main()
