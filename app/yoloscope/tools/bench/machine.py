"""Describes this machine, and reads its memory, load and energy counters.

It names no host and no user, because reports get passed around.
"""

import os
import platform
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import openvino as ov
import psutil

from yoloscope.model.runtime import devices
from yoloscope.model.runtime.drivers import capabilities, driver, full_name
from yoloscope.tools.bench.cells import Device, Machine

POWERCAP = Path("/sys/class/powercap")


def describe_device(name: str) -> Device:
    """One whose driver does not answer has no precisions."""
    able = capabilities(name)
    if not able:
        return Device(name, full_name(name), driver=driver(name))
    precisions, own = devices.precisions(name, quantised=True), devices.own_precision(name)
    return Device(name, full_name(name), precisions, own, "INT8" in able, driver(name))


def describe_machine() -> Machine:
    return Machine(
        cpu=full_name("CPU"),
        cores=usable_cores(),
        memory_gb=round(psutil.virtual_memory().total / 2**30, 1),
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        openvino=ov.get_version().split("-")[0],
        yoloscope=version("yoloscope"),
        devices=[describe_device(name) for name in devices.present()],
    )


def _own_cores() -> list[int]:
    with suppress(AttributeError, psutil.Error):  # macOS has no affinity
        return list(psutil.Process().cpu_affinity())
    return list(range(os.cpu_count() or 1))


def usable_cores() -> int:
    return len(_own_cores())


def peak_memory_mb() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 2**20
    with suppress(OSError, IndexError):  # Linux's getrusage would count the parent's memory at the fork
        return int(Path("/proc/self/status").read_bytes().split(b"VmHWM:")[1].split()[0]) / 2**10
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def energy_counters(powercap: Path = POWERCAP) -> dict[str, tuple[int, int]]:
    """Each processor package's microjoules, and where they wrap. Most systems let only root read them."""
    counters = {}
    for zone in powercap.glob("intel-rapl:*"):
        with suppress(OSError, ValueError):
            # The other zones lie inside a package, or around all of them, and would count twice.
            if (zone / "name").read_text().startswith("package"):
                now, wrap = (int((zone / name).read_text()) for name in ("energy_uj", "max_energy_range_uj"))
                counters[zone.name] = now, wrap
    return counters


def joules_between(before: dict[str, tuple[int, int]], after: dict[str, tuple[int, int]]) -> float | None:
    """None where there is no counter, or it stands still, as in a virtual machine."""
    used = ((now - before[zone][0]) % max(wrap, 1) for zone, (now, wrap) in after.items() if zone in before)
    return sum(used) / 1e6 or None


@dataclass(frozen=True)
class Usage:
    own_percent: float
    """Of all the cores that this process may use."""
    others_percent: float
    joules: float | None


class Meter:
    """Measures from when it is made."""

    def __init__(self) -> None:
        self._started, self._own, self._busy = time.perf_counter(), time.process_time(), _busy_seconds()
        self._energy = energy_counters()

    def read(self) -> Usage:
        capacity = (time.perf_counter() - self._started) * usable_cores()
        own, busy = time.process_time() - self._own, _busy_seconds() - self._busy
        joules = joules_between(self._energy, energy_counters())
        return Usage(min(100 * own / capacity, 100), min(100 * max(busy - own, 0) / capacity, 100), joules)


def _busy_seconds() -> float:
    """Time that a hypervisor gave to other machines counts as busy."""
    ours = set(_own_cores())
    times = [core for number, core in enumerate(psutil.cpu_times(percpu=True)) if number in ours]
    return sum(getattr(core, kind, 0) for core in times for kind in ("user", "nice", "system", "irq", "steal"))
