"""The section that checks the portable kernels on each GPU, and times them beside CLBlast and ncnn."""

import ctypes
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import ncnn
import numpy as np

import muster

from .catalog import HEADLINE, TOLERANCE, Entry, relative_error
from .options import Options
from .table import print_row, start_table
from .timing import alternate, speed_ratio

MODELS = [entry for entry in HEADLINE if entry.name in ("resnet18", "minilm")]
SIZES = (256, 512)


def distance_and_commands(entry: Entry, device: muster.Device, folder: Path) -> tuple[float, dict[str, int]]:
    """The distance from the CPU's outputs, and how many commands the trace of a run shows on each device."""
    inputs = entry.inputs(1)
    model = muster.Model(entry.path(folder), devices=device)
    model.run(inputs)
    with tempfile.TemporaryDirectory() as scratch:
        with muster.profile(Path(scratch, "trace.json")):
            outputs = model.run(inputs)
        events = json.loads(Path(scratch, "trace.json").read_text())["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    commands: dict[str, int] = {}
    for event in events:
        if event.get("cat") == "kernel" and event["ph"] == "X":
            commands[names[event["pid"]]] = commands.get(names[event["pid"]], 0) + 1
    return relative_error(outputs, muster.Model(entry.path(folder), devices="cpu").run(inputs)), commands


def check_models(devices: list[muster.Device], options: Options) -> bool:
    start_table(
        "Models on other devices",
        f"Relative L2 distance from the CPU's outputs at batch 1; the limit is {TOLERANCE:.0e}. "
        "Commands are counted in a trace of the run.",
        ["Model", "Device", "Distance", "Commands there", "Elsewhere", "Verdict"],
    )
    all_right = True
    for device in devices:
        for entry in options.chosen(MODELS):
            distance, commands = distance_and_commands(entry, device, options.folder)
            there = commands.pop(device.key, 0)
            is_right = distance <= TOLERANCE and there > 0 and not commands
            cells = [f"{distance:.1e}", str(there), str(sum(commands.values())), "ok" if is_right else "WRONG"]
            print_row([entry.name, device.key, *cells])
            all_right &= is_right
    return all_right


def clblast_product(library: ctypes.CDLL, a: muster.Tensor, b: muster.Tensor, c: muster.Tensor) -> Callable[[], None]:
    """c = a b on Muster's own queue and buffers."""
    row_major, as_it_is = 101, 111
    size = ctypes.c_size_t(len(a))
    queue = ctypes.c_void_p(muster.native_device(a.device)[1])

    def matrix(tensor: muster.Tensor) -> list[object]:
        buffer, offset = muster.native_buffer(tensor)
        return [ctypes.c_void_p(buffer), ctypes.c_size_t(offset // 4), size]

    head = [row_major, as_it_is, as_it_is, size, size, size, ctypes.c_float(1), *matrix(a), *matrix(b)]

    def product() -> None:
        status = library.CLBlastSgemm(*head, ctypes.c_float(0), *matrix(c), ctypes.byref(queue), None)
        if status != 0:
            raise RuntimeError(f"CLBlastSgemm failed with {status}")
        a.device.synchronize()

    return product


def compare_gemm(library: ctypes.CDLL, device: muster.Device, size: int, rounds: int) -> bool:
    arrays = np.random.default_rng(size).standard_normal((4, size, size), dtype=np.float32)
    a, b, ours, theirs = (muster.tensor(array, device) for array in arrays)

    def portable() -> None:
        muster.ops.matmul(a, b, out=ours)
        device.synchronize()

    works = {"muster": portable, "clblast": clblast_product(library, a, b, theirs)}
    for work in works.values():
        work()
    expected = {"c": (arrays[0].astype(np.float64) @ arrays[1]).astype(np.float32)}
    is_right = all(relative_error({"c": c.numpy()}, expected) <= TOLERANCE for c in (ours, theirs))
    times = alternate(works, rounds)
    rates = [f"{2 * size**3 / statistics.median(each) / 1e9:.1f}" for each in times.values()]
    ratio = speed_ratio(times["muster"], times["clblast"])
    print_row([device.key, str(size), *rates, ratio if is_right else "WRONG"])
    return is_right


def ncnn_network(entry: Entry, device: muster.Device, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
    """The same file on the same device, converted by ncnn's own tool, and in f32."""
    (image,) = entry.inputs(1).values()
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    for option in ("packed", "storage", "arithmetic"):
        setattr(net.opt, f"use_fp16_{option}", False)
    net.set_vulkan_device([ncnn.get_gpu_info(n).device_name() for n in range(ncnn.get_gpu_count())].index(device.name))
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "net.onnx").symlink_to(entry.path(folder))
        words = [str(Path(sys.executable).with_name("pnnx")), "net.onnx", f"inputshape={list(image.shape)}", "fp16=0"]
        subprocess.run(words, cwd=scratch, check=True, capture_output=True)
        net.load_param(f"{scratch}/net.ncnn.param")
        net.load_model(f"{scratch}/net.ncnn.bin")

    def infer(images: np.ndarray) -> np.ndarray:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(images[0]).clone())
            return np.array(extractor.extract("out0")[1])[None]

    return infer


def compare_with_ncnn(entry: Entry, device: muster.Device, options: Options) -> bool:
    inputs = entry.inputs(1)
    model = muster.Model(entry.path(options.folder), devices=device)
    rival = ncnn_network(entry, device, options.folder)
    ((name, ours),) = model.run(inputs).items()
    is_right = relative_error({name: rival(*inputs.values())}, {name: ours}) <= TOLERANCE
    works = {"muster": lambda: model.run(inputs), "ncnn": lambda: rival(*inputs.values())}
    times = alternate(works, min(options.rounds, 6))
    milliseconds = [f"{statistics.median(each) * 1e3:.0f}" for each in times.values()]
    print_row([device.key, *milliseconds, speed_ratio(times["muster"], times["ncnn"]) if is_right else "WRONG"])
    return is_right


def run(options: Options) -> bool:
    devices = [device for device in muster.devices() if device.key != "cpu"]
    if not devices:
        print("\nThere is no device but the CPU; `muster doctor` says why.")
        return True
    all_right = check_models(devices, options)
    start_table(
        "ResNet-18 on Vulkan beside ncnn",
        "Batch 1, in f32.",
        ["Device", "Muster, ms", "ncnn, ms", "Speed against ncnn"],
    )
    for device in devices:
        for entry in MODELS[:1] if device.family == "vulkan" else ():
            all_right &= compare_with_ncnn(entry, device, options)
    try:
        library = ctypes.CDLL("libclblast.so.1")
    except OSError as error:
        print(f"\nThe GEMM is not compared: {error}")
        return all_right
    start_table(
        "The portable GEMM beside CLBlast",
        "Square f32 matrices that are already on the device; CLBlast has its stock parameters.",
        ["Device", "Size", "Muster, GFLOP/s", "CLBlast, GFLOP/s", "Speed against CLBlast"],
    )
    for device in devices:
        for size in SIZES if device.key.startswith("opencl") else ():
            all_right &= compare_gemm(library, device, size, min(options.rounds, 12))
    return all_right
