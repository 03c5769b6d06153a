"""OpenVINO's real GPU plugin, with its kernels run by a CPU's OpenCL runtime."""

import json
import platform
import subprocess
import sys

import pytest

from tests.reference import mismatches
from tests.support import cli, program, shared

pytestmark = pytest.mark.timeout(900)

THROUGHPUT = """
import io, yoloscope, openvino as ov, openvino.opset13 as ops
from yoloscope.model.runtime.devices import Target
core, config, picture = ov.Core(), Target("GPU", "f32").config("throughput"), ops.parameter([1, 8, 8, 3], ov.Type.f32)
picture.layout = ov.Layout("NHWC")
fresh = core.compile_model(ov.Model([ops.relu(picture)], [picture]), "GPU", config)
fresh.export_model(stream := io.BytesIO())
for network in (fresh, core.import_model(stream, "GPU", config)):
    print(network.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"), network.get_property("GPU_QUEUE_THROTTLE"))
"""


@pytest.fixture
def rig():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("needs x86-64 Linux")
    program("micromamba"), program("cc")
    return shared("software-gpu/with-gpu"), "--"


def test_a_network_for_throughput_is_not_batched_waits_without_spinning_and_can_be_cached(rig):
    printed = subprocess.check_output([*rig, sys.executable, "-c", THROUGHPUT], text=True)
    assert printed.replace("Priority.", "").split() == ["2", "LOW"] * 2


def test_the_gpu_plugin_finds_what_the_cpu_finds(rig, tmp_path):
    run = "run", shared("pictures/bus.jpg"), "--model", shared("models/yolo-fastest-darknet"), "--input-size", "224x288"
    home = {"YOLOSCOPE_HOME": str(tmp_path)}
    cpu = cli(*run, "--device", "CPU", "--precision", "f32", env=home)
    gpu = cli(*run, "--device", "GPU", "--precision", "f32", prefix=rig, env=home)
    assert (cpu.returncode, gpu.returncode) == (0, 0), gpu.stderr
    assert "on GPU at f32" in gpu.stderr and "Checking GPU" in gpu.stderr
    assert "wrong answers" not in gpu.stderr and "failed its check" not in gpu.stderr
    expected, found = (json.loads(done.stdout)["objects"] for done in (cpu, gpu))
    assert "person" in {thing["label"] for thing in expected if thing["score"] >= 0.5}
    assert mismatches(found, expected, least_iou=0.99) == []
