"""`yoloscope devices`: what OpenVINO can run on, and why anything is missing."""

from contextlib import suppress
from dataclasses import asdict

from rich import box
from rich.table import Column, Table

from yoloscope.cli.console import print_json, print_line, printable, say, stdout
from yoloscope.errors import YoloscopeError, counted

VERSION = 1


def devices(*, json: bool = False, forget: bool = False) -> None:
    """List devices, and say why an Intel GPU or NPU is missing.

    Parameters
    ----------
    json
        Print the same facts as JSON.
    forget
        Forget which devices passed or failed their comparison with the CPU, so that they are checked again.
    """
    from yoloscope.model.runtime.diagnosis import general_advice, missing_devices
    from yoloscope.tools.bench.machine import describe_machine

    if forget:
        _forget()
    machine = describe_machine()
    names = [device.name for device in machine.devices]
    missing = missing_devices(_intel_gpu_ids(names), any(name.startswith("NPU") for name in names))
    advice = general_advice(any(name.startswith("GPU") for name in names))
    if json:
        found = {"devices": [asdict(device) for device in machine.devices], "missing": [asdict(m) for m in missing]}
        print_json({"version": VERSION, "openvino": machine.openvino, **found, "advice": advice})
        return
    columns = (Column(heading, overflow="fold") for heading in ("Device", "Name", "Precisions", "Driver"))
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for device in machine.devices:
        several = len(device.precisions) > 1
        precisions = [
            name + " (default)" * (several and name == device.default_precision) for name in device.precisions
        ]
        driver = device.driver or (f"OpenVINO {machine.openvino}" if device.name == "CPU" else "unknown")
        row = device.name, device.full_name, ", ".join(precisions), driver
        table.add_row(*map(printable, row))
    stdout.print(table)
    for absent in missing:
        title = f"\nAn Intel {absent.kind} ({absent.pci_id} at {absent.address}) is in this machine, but not usable:"
        print_line(title, "yellow")
        for problem in absent.problems:
            print_line(f"  {problem.cause}\n    {problem.fix}")
    if advice or (names == ["CPU"] and not missing):
        print_line(f"\n{advice or 'No Intel GPU or NPU shows on the PCI bus.'}")


def _intel_gpu_ids(names: list[str]) -> list[int]:
    from yoloscope.model.runtime.drivers import device_property, is_intel

    ids = []
    for name in names:
        if name.startswith("GPU") and is_intel(name):
            ids.append(0)
            with suppress(ValueError):
                ids[-1] = int(str(device_property(name, "GPU_DEVICE_ID")), 16)
    return ids


def _forget() -> None:
    from yoloscope.model.runtime.guard.verdicts import forget_all

    try:
        count = forget_all()
    except OSError as error:
        raise YoloscopeError(f"Cannot remove {error.filename}: {error.strerror}.", "Check its permissions.") from None
    say(f"{counted(count, 'remembered check')} forgotten.")
