"""OpenVINO's real GPU plugin, with its kernels run by a CPU's OpenCL runtime."""

import json
import platform
import sys

import pytest

from tests.reference import mismatches
from tests.support import cli, program, shared


@pytest.mark.timeout(900)
def test_the_gpu_plugin_finds_what_the_cpu_finds(tmp_path):
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("needs x86-64 Linux")
    program("micromamba"), program("cc")
    run = "run", shared("pictures/bus.jpg"), "--model", shared("models/yolox-nano-onnx"), "--input-size", "224x288"
    rig, home = (shared("software-gpu/with-gpu"), "--"), {"YOLOSCOPE_HOME": str(tmp_path)}
    cpu = cli(*run, "--device", "CPU", "--precision", "f32", env=home)
    gpu = cli(*run, "--device", "GPU", "--precision", "f32", prefix=rig, env=home)
    assert (cpu.returncode, gpu.returncode) == (0, 0), gpu.stderr
    assert "on GPU at f32" in gpu.stderr and "Checking GPU" in gpu.stderr
    assert "wrong answers" not in gpu.stderr and "failed its check" not in gpu.stderr
    expected, found = (json.loads(done.stdout)["objects"] for done in (cpu, gpu))
    assert {"bus", "person"} <= {thing["label"] for thing in expected if thing["score"] >= 0.5}
    assert mismatches(found, expected, least_iou=0.99) == []
