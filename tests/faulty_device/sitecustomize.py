"""Adds made-up devices to OpenVINO in every process that has this folder on its PYTHONPATH.

FAULTY_DEVICES is JSON, such as {"GPU": {"fault": "corrupt"}, "CPU": {"delay": 0.05}}. Each is really the CPU, with:
  fault    corrupt, throw, hang or crash while running; refuse while compiling
  after    how many inferences of a process go well first
  dark     only dark frames meet the fault
  loaded   only a network that was loaded from the cache meets the fault
  hint     only a network with this performance hint meets the fault
  width    only a network with an input this wide
  floats   only a network that computes in this float type
  delay    seconds added to each inference
  driver   an NPU's driver version
  says     properties; one that is null raises
Every compile and load is logged to FAULTY_DEVICES_LOG, as the process id and the device.
"""

import itertools
import json
import os
import threading
import time

import numpy as np

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov

DEVICES = json.loads(os.environ.get("FAULTY_DEVICES", "{}"))
COUNTS = {name: itertools.count() for name in DEVICES}
RELEASED = threading.Event()
"""Ends every hang."""


class Wrapper:
    def __init__(self, real, device, settings):
        self.real, self.device, self.settings = real, device, settings

    def __getattr__(self, name):
        return getattr(self.real, name)


class Request(Wrapper):
    def start_async(self):
        self.real.start_async()
        self.real.wait()
        time.sleep(self.settings.get("delay", 0))
        is_early = next(COUNTS[self.device]) < self.settings.get("after", 0)
        is_bright = self.settings.get("dark") and np.median(self.real.get_input_tensor(0).data) > 40
        self.fault = None if is_early or is_bright else self.settings.get("fault")
        if self.fault == "corrupt":
            for index in range(len(self.real.model_outputs)):
                self.real.get_output_tensor(index).data[...] *= 0.3
        elif self.fault == "crash":
            os.kill(os.getpid(), 9)

    def wait_for(self, milliseconds):
        if self.fault == "throw":
            raise RuntimeError("CL_OUT_OF_RESOURCES")
        return self.fault != "hang" or RELEASED.wait(milliseconds / 1000)

    def wait(self):
        while not self.wait_for(1000):
            pass


class Compiled(Wrapper):
    def create_infer_request(self):
        return Request(self.real.create_infer_request(), self.device, self.settings)

    def __call__(self, *arguments):
        return self.real(*arguments)


class Core(ov.Core):
    @property
    def available_devices(self):
        return ["CPU", *(name for name in DEVICES if name != "CPU")]

    def get_property(self, device, name):
        if name in (says := DEVICES.get(device, {}).get("says", {})):
            if says[name] is None:
                raise RuntimeError("the driver does not answer")
            return says[name]
        if device != "CPU" and name == "FULL_DEVICE_NAME":
            return f"Made-up {device}"
        if device != "CPU" and name == "OPTIMIZATION_CAPABILITIES":
            return ["FP32"]
        if name == "NPU_DRIVER_VERSION":
            return DEVICES[device].get("driver", 1)
        return super().get_property("CPU", name)

    def compile_model(self, model, device, config):
        return self._wrapped(super().compile_model, model, device, config, loaded=False)

    def import_model(self, stream, device, config):
        return self._wrapped(super().import_model, stream, device, config, loaded=True)

    def _wrapped(self, make, source, device, config, *, loaded):
        if log := os.environ.get("FAULTY_DEVICES_LOG"):
            with open(log, "a") as file:  # noqa: PTH123
                file.write(f"{os.getpid()} {device}\n")
        settings = DEVICES.get(device, {})
        if settings.get("loaded") and not loaded:
            settings = {}
        if settings.get("fault") == "refuse":
            raise RuntimeError("this layer is not supported")
        config = {key: value for key, value in config.items() if not key.startswith("GPU_")}  # The CPU refuses them.
        # A precision that is only made up runs in f32. So does an NPU, which is given none.
        f32 = {"INFERENCE_PRECISION_HINT": "f32"}
        compiled = make(source, "CPU", config | f32 if "floats" in settings else f32 | config)
        real = {"hint": config.get("PERFORMANCE_HINT"), "floats": config.get("INFERENCE_PRECISION_HINT")}
        if "width" in settings:
            real["width"] = compiled.input(0).shape[2]
        if any(settings.get(name, value) != value for name, value in real.items()):
            settings = {}
        return Compiled(compiled, device, settings) if device in DEVICES else compiled


ov.Core = Core
