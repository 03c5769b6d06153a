"""Describes this machine and its devices. It names no host and no user, because reports get passed around."""

import platform
from importlib.metadata import version

import openvino as ov
import psutil

from yoloscope.model.runtime import devices
from yoloscope.model.runtime.drivers import capabilities, driver, full_name
from yoloscope.tools.bench.cells import Device, Machine
from yoloscope.tools.bench.meters import usable_cores


def describe_device(name: str) -> Device:
    """One whose driver does not answer has no precisions."""
    if not (able := capabilities(name)):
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
