import json
import sys

import pytest

from tests.faulty_device.rig import environment
from tests.support import cli
from yoloscope.model.runtime.diagnosis import System, general_advice, missing_devices

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sysfs names hold colons")

LIB = "usr/lib/x86_64-linux-gnu"
GPU = {"class": "0x030000", "device": "0x7d55", "module": "i915", "node": "drm/renderD128"}
NPU = {"class": "0x120000", "device": "0x7d1d", "module": "intel_vpu", "node": "accel/accel0"}
FILES = {
    "dev/dri/renderD128": "",
    "dev/accel/accel0": "",
    f"{LIB}/libOpenCL.so.1": "",
    f"{LIB}/libze_loader.so.1": "",
    f"{LIB}/libze_intel_npu.so.1": "",
    "etc/OpenCL/vendors/intel.icd": f"/{LIB}/intel-opencl/libigdrcl.so",
}


def machine(root, *cards, without=(), files=(), **more):
    tree = {name: text for name, text in {**FILES, **dict(files)}.items() if not name.endswith(tuple(without))}
    for slot, card in enumerate(cards):
        folder = f"sys/bus/pci/devices/0000:00:0{slot}.0"
        tree |= {f"{folder}/{name}": f"{card.get(name, '0x8086')}\n" for name in ("vendor", "class", "device")}
        (root / folder).mkdir(parents=True)
        if card["module"]:
            (root / folder / "driver").symlink_to(f"../../../bus/pci/drivers/{card['module']}")
            tree[f"{folder}/{card['node']}/dev"] = "226:128"
    for name, text in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return System(root, **{"environment": {}, "may_open": lambda node: True, **more})


@pytest.mark.parametrize(
    ("card", "state", "kinds", "fix"),
    [
        (GPU, {"without": ["libOpenCL.so.1"]}, ["loader"], "ocl-icd-libopencl1"),
        (GPU, {"without": ["intel.icd"]}, ["driver"], "intel-opencl-icd"),
        (GPU, {"files": {"etc/OpenCL/vendors/intel.icd": "libintelocl.so"}}, ["driver"], "intel-opencl-icd"),
        (GPU, {"environment": {"OCL_ICD_VENDORS": "/opt/other"}}, ["driver"], "Unset OCL_ICD_VENDORS"),
        (GPU, {"without": ["renderD128"], "files": {".dockerenv": ""}}, ["container"], "--device /dev/dri/renderD128"),
        (GPU, {"without": ["renderD128"]}, ["node"], "udevadm"),
        (GPU, {"without": ["renderD128", ".so.1", ".icd"]}, ["node", "loader", "driver"], "udevadm"),
        ({**GPU, "module": None}, {}, ["kernel"], "modprobe -a i915 xe"),
        ({**GPU, "module": "vfio-pci"}, {}, ["kernel"], "vfio-pci"),
        (GPU, {}, ["unknown"], "clinfo"),
        (NPU, {"without": ["libze_loader.so.1"]}, ["loader"], "libze1"),
        (NPU, {"without": ["npu.so.1"]}, ["driver"], "linux-npu-driver"),
        ({**NPU, "module": None}, {}, ["kernel"], "modprobe -a intel_vpu"),
        (NPU, {"without": ["accel0"], "environment": {"container": "podman"}}, ["container"], "/dev/accel/accel0"),
    ],
)
def test_each_cause_is_named_with_its_fix(tmp_path, card, state, kinds, fix):
    (missing,) = missing_devices([], False, machine(tmp_path, card, **state))
    assert missing.kind == ("GPU" if card["class"] == GPU["class"] else "NPU")
    assert [problem.kind for problem in missing.problems] == kinds
    assert fix in missing.problems[0].fix


@pytest.mark.parametrize(("files", "fix"), [({}, "usermod -aG render"), ({".dockerenv": ""}, "--group-add {gid}")])
def test_a_node_that_may_not_be_opened_names_its_group(tmp_path, files, fix):
    gid = tmp_path.stat().st_gid
    system = machine(tmp_path, GPU, files={"etc/group": f"odd\nrender:x:{gid}:\n", **files}, may_open=lambda _: False)
    ((problem,),) = (missing.problems for missing in missing_devices([], False, system))
    assert problem.kind == "group" and fix.format(gid=gid) in problem.fix


def test_working_devices_and_other_hardware_are_not_reported(tmp_path):
    arc, nvidia = {**GPU, "device": "0x56a0", "module": None}, {**GPU, "vendor": "0x10de"}
    other_accelerator, network = {**NPU, "device": "0x0d5c", "module": None}, {**GPU, "class": "0x020000"}
    system = machine(tmp_path, arc, GPU, NPU, nvidia, other_accelerator, network)
    assert [missing.pci_id for missing in missing_devices([0x7D55], True, system)] == ["8086:56a0"]
    assert missing_devices([], False, System(tmp_path / "no sysfs")) == []


def test_wsl_is_told_what_it_lacks(tmp_path):
    system = machine(tmp_path, without=["intel.icd"], files={"dev/dxg": ""})
    assert "intel-opencl-icd" in general_advice(False, system, "linux")
    assert general_advice(True, system, "linux") is None


def test_devices_lists_names_precisions_and_drivers():
    env = environment({"NPU": {"driver": 1234}})
    cpu, npu = json.loads(cli("devices", "--json", env=env).stdout)["devices"]
    assert cpu["name"] == "CPU" and "f32" in cpu["precisions"] and cpu["full_name"]
    assert (npu["full_name"], npu["precisions"], npu["driver"]) == ("Made-up NPU", ["f32"], "Level Zero 1234")


def test_devices_forgets_the_checks_when_asked(tmp_path):
    (tmp_path / "cache/verdicts").mkdir(parents=True)
    (tmp_path / "cache/verdicts/old.json").touch()
    done = cli("devices", "--forget", env={"YOLOSCOPE_HOME": str(tmp_path)})
    assert "CPU" in done.stdout and not list((tmp_path / "cache/verdicts").iterdir())
