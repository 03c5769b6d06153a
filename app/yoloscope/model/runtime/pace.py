"""Times a compiled network alone, on frames that are already fitted."""

import itertools
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from yoloscope.model.runtime.network import Network
from yoloscope.results import Pixels


def latencies_ms(network: Network, inputs: Sequence[Pixels], seconds: float) -> list[float]:
    """The times of one request after another. There is at least one."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    for pixels in itertools.cycle(inputs):
        started = time.perf_counter()
        network.run_layers(pixels)
        times.append((time.perf_counter() - started) * 1000)
        if time.perf_counter() >= end:
            break
    return times


def throughput_fps(network: Network, inputs: Sequence[Pixels], seconds: float) -> float:
    """Frames a second, with as many requests at once as the device asks for."""
    count = network.engine.parallelism
    with ThreadPoolExecutor(count) as pool:
        started = time.perf_counter()
        lanes = list(pool.map(lambda _: latencies_ms(network, inputs, seconds), range(count)))
        elapsed = time.perf_counter() - started
    # The last requests end one by one. Each lane's own rate leaves out that idle tail, but would flatter a device
    # that takes them in turn, unless there were many.
    if min(map(len, lanes)) < 5:
        return sum(map(len, lanes)) / elapsed
    return sum(1000 * len(times) / sum(times) for times in lanes)
