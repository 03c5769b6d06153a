"""Says why an Intel GPU or NPU that is in a Linux machine is missing from OpenVINO."""

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

INTEL = 0x8086
_DISPLAY_CLASS, _ACCELERATOR_CLASS = "0x03", "0x12"
# Intel has other accelerators in this PCI class. These are the NPUs of Meteor Lake to Nova Lake.
_NPU_IDS = (0x7D1D, 0xAD1D, 0x643E, 0xB03E, 0xFD3E, 0xD71D)
_LIBRARY_FOLDERS = ("usr/lib", "usr/lib64", "usr/lib/*-linux-gnu", "lib", "lib64", "lib/*-linux-gnu", "usr/local/lib*")

Kind = Literal["GPU", "NPU"]


@dataclass(frozen=True)
class System:
    root: Path = Path("/")
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    may_open: Callable[[Path], bool] = lambda node: os.access(node, os.R_OK | os.W_OK)

    def has_library(self, *names: str) -> bool:
        extra = [folder.strip("/") for folder in self.environment.get("LD_LIBRARY_PATH", "").split(":") if folder]
        folders = [found for pattern in _LIBRARY_FOLDERS for found in self.root.glob(pattern)]
        folders += [self.root / folder for folder in extra]
        return any(os.path.exists(folder / name) for folder in folders for name in names)  # noqa: PTH110

    @property
    def is_container(self) -> bool:
        marked = any(os.path.exists(self.root / name) for name in (".dockerenv", "run/.containerenv"))  # noqa: PTH110
        return marked or any(name in self.environment for name in ("container", "KUBERNETES_SERVICE_HOST"))


@dataclass(frozen=True)
class SetupProblem:
    kind: Literal["kernel", "container", "node", "group", "loader", "driver", "unknown"]
    cause: str
    fix: str


@dataclass(frozen=True)
class Missing:
    kind: Kind
    address: str
    pci_id: str
    problems: list[SetupProblem]


@dataclass(frozen=True)
class _Family:
    modules: tuple[str, ...]
    nodes: str
    """Where sysfs names a device's node."""
    folder: str


_FAMILIES: dict[Kind, _Family] = {
    "GPU": _Family(("i915", "xe"), "drm/renderD*", "dev/dri"),
    "NPU": _Family(("intel_vpu",), "accel/accel*", "dev/accel"),
}


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def _number(path: Path) -> int:
    with suppress(ValueError):
        return int(_text(path), 16)
    return 0


def missing_devices(gpu_ids: Collection[int], has_npu: bool, system: System | None = None) -> list[Missing]:
    """`gpu_ids` are the PCI ids of the Intel GPUs that OpenVINO has, with 0 for one whose id it does not tell."""
    system, unclaimed, missing = system or System(), list(gpu_ids), []
    for folder in sorted(system.root.glob("sys/bus/pci/devices/*")):
        if _number(folder / "vendor") != INTEL:
            continue
        pci_id, pci_class = _number(folder / "device"), _text(folder / "class")
        module = (folder / "driver").readlink().name if (folder / "driver").is_symlink() else None
        kind: Kind
        if pci_class.startswith(_DISPLAY_CLASS):
            claim = pci_id if pci_id in unclaimed else 0
            if claim in unclaimed:
                unclaimed.remove(claim)
                continue
            kind = "GPU"
        elif not has_npu and (
            module == "intel_vpu" or (pci_class.startswith(_ACCELERATOR_CLASS) and pci_id in _NPU_IDS)
        ):
            kind = "NPU"
        else:
            continue
        problems = [*_access_problems(kind, folder, module, system), *_library_problems(kind, system)]
        missing.append(Missing(kind, folder.name, f"{INTEL:04x}:{pci_id:04x}", problems or [_UNKNOWN[kind]]))
    return missing


def _access_problems(kind: Kind, folder: Path, module: str | None, system: System) -> Iterator[SetupProblem]:
    family = _FAMILIES[kind]
    where = " on the host" if system.is_container else ""
    if module and module not in family.modules:
        yield SetupProblem(
            "kernel",
            f"The kernel has given it to {module}, not to {' or '.join(family.modules)}.",
            f"Take it back from {module}{where}, or run yoloscope in the virtual machine that has it.",
        )
        return
    names = sorted(node.name for node in folder.glob(family.nodes))
    if not module or not names:
        yield SetupProblem(
            "kernel",
            f"No kernel driver ({' or '.join(family.modules)}) has started it.",
            f"Run `sudo modprobe -a {' '.join(family.modules)}`{where}, and read `sudo dmesg`. "
            "Recent hardware needs a recent kernel and firmware package.",
        )
        return
    shown, node = f"/{family.folder}/{names[0]}", system.root / family.folder / names[0]
    if not os.path.exists(node):  # noqa: PTH110
        if system.is_container:
            yield SetupProblem(
                "container",
                f"This container was not given {shown}.",
                f"Start it with `--device {shown} --group-add $(stat -c %g {shown})`.",
            )
        else:
            yield SetupProblem("node", f"{shown} does not exist.", "Run `sudo udevadm trigger`, or leave the sandbox.")
    elif not system.may_open(node):
        group_id = node.stat().st_gid
        groups = (line.split(":") for line in _text(system.root / "etc/group").splitlines())
        group = next((entry[0] for entry in groups if entry[2:3] == [str(group_id)]), str(group_id))
        fix = f"Run `sudo usermod -aG {group} $USER`, then log out and in again."
        if system.is_container:
            fix = f"Start the container with `--device {shown} --group-add {group_id}`."
        elif group == "root":
            fix = f"Run `sudo chgrp render {shown} && sudo chmod g+rw {shown}`, and join the group render."
        yield SetupProblem("group", f"You may not open {shown}, which belongs to the group {group}.", fix)


def _library_problems(kind: Kind, system: System) -> Iterator[SetupProblem]:
    if kind == "NPU":
        if not system.has_library("libze_loader.so.1"):
            yield SetupProblem("loader", "The Level Zero loader is not installed.", _install("libze1"))
        if not system.has_library("libze_intel_npu.so.1", "libze_intel_vpu.so.1"):
            yield SetupProblem("driver", "Intel's NPU driver is not installed.", f"Install it from {_NPU_DRIVER}.")
        return
    if not system.has_library("libOpenCL.so.1"):
        yield SetupProblem("loader", "The OpenCL loader is not installed.", _install("ocl-icd-libopencl1"))
    chosen = system.environment.get("OCL_ICD_VENDORS")
    vendors = system.root / (chosen or "etc/OpenCL/vendors").lstrip("/")
    # Intel's OpenCL runtime for CPUs also has an intel.icd, so the library's name decides.
    if not any("igdrcl" in _text(file) for file in (vendors, *vendors.glob("*.icd"))):
        cause = "Intel's OpenCL driver is not " + (f"listed in {chosen}." if chosen else "installed.")
        yield SetupProblem("driver", cause, "Unset OCL_ICD_VENDORS." if chosen else _install("intel-opencl-icd"))


def _install(package: str) -> str:
    return f"On Debian or Ubuntu: sudo apt-get install {package}"


_NPU_DRIVER = "github.com/intel/linux-npu-driver"
_UNKNOWN = {
    "GPU": SetupProblem(
        "unknown",
        "Its kernel driver, permissions and libraries look right, so the OpenCL driver may not know this GPU.",
        "See whether `clinfo -l` lists it, and install a matching driver from github.com/intel/compute-runtime.",
    ),
    "NPU": SetupProblem(
        "unknown",
        "Its kernel driver, permissions and libraries look right, so their versions may not fit together.",
        f"Install the newest driver and firmware from {_NPU_DRIVER}.",
    ),
}


def general_advice(has_gpu: bool, system: System | None = None, platform: str = sys.platform) -> str | None:
    """For the systems on which the hardware cannot be listed."""
    if has_gpu:
        return None
    if platform == "darwin":
        return "On macOS, OpenVINO runs only on the CPU."
    if platform == "win32":
        return "If this PC has an Intel GPU or NPU, install Intel's current driver for it, and check Device Manager."
    system = system or System()
    if os.path.exists(system.root / "dev/dxg"):  # noqa: PTH110
        fixes = " ".join(f"{problem.cause} {problem.fix}." for problem in _library_problems("GPU", system))
        return f"Under WSL an Intel GPU needs a current Windows driver, and OpenCL inside Linux. {fixes}".strip()
    return None
