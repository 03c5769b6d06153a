"""What a device and its driver are. OpenVINO tells an NPU's driver but not a GPU's, so OpenCL is asked for that."""

import ctypes
import os
import sys
from typing import Any

from yoloscope.model.runtime.core import core

_LOADER = {"win32": "OpenCL.dll"}.get(sys.platform, "libOpenCL.so.1")
_TYPE_GPU, _DEVICE_NAME, _DRIVER_VERSION = 1 << 2, 0x102B, 0x102D
_MOST = 16
_BELOW_BF16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX512_CORE", "AVX512_CORE_VNNI")


def device_property(device: str, name: str) -> Any:
    """None where the device lacks it. Some properties are listed as supported and still raise."""
    try:
        return core().get_property(device, name)
    except (RuntimeError, TypeError):
        return None


def full_name(device: str) -> str:
    return str(device_property(device, "FULL_DEVICE_NAME") or device).strip()


def capabilities(device: str) -> list[str]:
    """Empty where the driver does not answer."""
    able = list(device_property(device, "OPTIMIZATION_CAPABILITIES") or ())
    if device == "CPU" and instruction_limit() in _BELOW_BF16:  # OpenVINO still lists it, and then cannot compile
        return [name for name in able if name != "BF16"]
    return able


def instruction_limit() -> str:
    """The newest of the CPU's instruction sets that the environment lets OpenVINO use; empty for all."""
    return (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "").upper()


def instruction_sets() -> tuple[str, ...]:
    """Virtual machines give many CPUs one name, and a home folder may be shared between them."""
    from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

    return (*(name for name, present in __cpu_features__.items() if present), instruction_limit())


def has_amx() -> bool:
    """NumPy does not list AMX, but every CPU with Sapphire Rapids' instructions has it."""
    return "AVX512_SPR" in instruction_sets() and not instruction_limit()


def is_intel(device: str) -> bool:
    """OpenVINO also lists the OpenCL GPUs of other makers."""
    return "0x8086" in str(device_property(device, "DEVICE_ARCHITECTURE")) or "Intel" in full_name(device)


def driver(device: str) -> str | None:
    """None for the CPU, which needs none, and where it cannot be told."""
    if device.startswith("NPU"):
        version = device_property(device, "NPU_DRIVER_VERSION")
        return None if version is None else f"Level Zero {version}"
    if device.startswith("GPU"):
        ours = full_name(device)
        versions = sorted({version for name, version in _opencl_gpus() if name and name in ours})
        return f"OpenCL {', '.join(versions)}" if versions else None
    return None


def _opencl_gpus() -> list[tuple[str, str]]:
    """The name and driver version of each."""
    try:
        opencl = ctypes.CDLL(_LOADER)
    except OSError:
        return []

    def handles(function: Any, *arguments: object) -> list[ctypes.c_void_p]:
        found, count = (ctypes.c_void_p * _MOST)(), ctypes.c_uint(0)
        failed = function(*arguments, _MOST, found, ctypes.byref(count))
        return [] if failed else [ctypes.c_void_p(handle) for handle in found[: count.value]]

    def text(gpu: ctypes.c_void_p, fact: int) -> str:
        buffer = ctypes.create_string_buffer(1024)
        opencl.clGetDeviceInfo(gpu, fact, ctypes.c_size_t(len(buffer) - 1), buffer, None)
        return buffer.value.decode(errors="replace").strip()

    return [
        (text(gpu, _DEVICE_NAME), text(gpu, _DRIVER_VERSION))
        for platform in handles(opencl.clGetPlatformIDs)
        for gpu in handles(opencl.clGetDeviceIDs, platform, ctypes.c_uint64(_TYPE_GPU))
    ]
