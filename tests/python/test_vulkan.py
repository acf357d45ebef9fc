"""The Vulkan driver on lavapipe, as itself and behind the mock that poses as other devices."""

import json
import os
import subprocess
import sys
from pathlib import Path

import mocks
import numpy as np
import pytest
from machines import DIGITS
from onnx_models import floats, load, make_model
from small_networks import cnn, encoder, images, texts

import muster

GPU = "vulkan:0"
VALIDATED = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_SETTINGS_PATH": str(Path(__file__).parents[1] / "mocks/vulkan"),
}
OUT_OF_MEMORY, FAILED, LOST = -2, -3, -4


def posing_as(kinds):
    return {"VK_ICD_FILENAMES": str(mocks.folder("vulkan") / "icd.json"), "MOCK_VULKAN": kinds}


def python(code, **variables):
    """The `result` of a child, which must print nothing else: the validation layers write to standard output."""
    start = f"""
import ctypes, json, muster, numpy as np
from muster import ops
mock = ctypes.CDLL({str(mocks.folder("vulkan") / "libmock-vulkan.so")!r})
count = lambda name: mock.mockCount(name.encode())
"""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = os.environ | {"MUSTER_DRIVERS": "opencl,vulkan", "PYTHONPATH": path} | variables
    words = [sys.executable, "-c", f"{start}{code}\nprint(json.dumps(result))"]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False, timeout=300)
    assert done.returncode == 0 and done.stdout.count("\n") == 1, done.stdout + done.stderr
    return json.loads(done.stdout)


def diagnosis(**variables):
    return python("result = muster.doctor()['drivers'][-1] | {'auto': muster.doctor()['auto']}", **variables)


@pytest.mark.parametrize(("network", "batch"), [(cnn, images), (encoder, texts)])
def test_models_agree_with_the_cpu_when_submitted_and_when_replayed(network, batch):
    there, here = load(network(), devices=GPU), load(network(), devices="cpu")
    for inputs in [batch(3) for _ in range(5)]:
        np.testing.assert_allclose(there.run(inputs)["y"], here.run(inputs)["y"], rtol=1e-4, atol=1e-5)


def test_a_weight_may_be_larger_than_a_storage_buffer():
    table = np.arange(35 << 20, dtype=np.int32).reshape(-1, 64).view(np.float32)
    inputs = {"ids": np.array([0, len(table) // 2, len(table) - 1])}
    model = load(make_model("y = Gather(table, ids)", inputs, {"table": table}), devices=GPU)
    assert model.run(inputs)["y"].tobytes() == table[inputs["ids"]].tobytes()
    assert muster.memory_stats(GPU)["active"] > 128 << 20


def test_a_trace_has_the_devices_own_times(tmp_path):
    x = muster.tensor(floats(64, 64), GPU)
    with muster.profile(tmp_path / "trace.json"):
        (x @ x).numpy()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    (process,) = [event["pid"] for event in events if event.get("args", {}).get("name") == GPU]
    (kernel,) = [event for event in events if event.get("cat") == "kernel"]
    assert kernel["pid"] == process and kernel["dur"] > 0


def test_no_handles_are_shared():
    assert muster.tensor([1.0], GPU).__dlpack_device__() == (7, 0)
    with pytest.raises(muster.UnsupportedError, match="vulkan:0 shares no handles"):
        muster.native_device(GPU)


def test_auto_leaves_out_a_software_renderer_and_takes_a_card():
    software = diagnosis()
    assert software["usable"] and "only a software renderer" in software["warnings"][0] and software["auto"] == ["cpu"]
    card = diagnosis(**posing_as("discrete"))
    assert card["warnings"] == [] and card["auto"] == ["cpu", GPU]


def test_the_doctor_says_what_is_missing(tmp_path):
    no_driver = diagnosis(VK_ICD_FILENAMES=str(tmp_path / "absent.json"))
    assert no_driver["problem"] == "no_devices" and "mesa-vulkan-drivers" in no_driver["advice"]
    old = diagnosis(**posing_as("old"))
    assert old["problem"] == "version_mismatch" and "it has Vulkan 1.1, and 1.2 is needed" in old["reason"]
    (tmp_path / "libvulkan.so.1").symlink_to(mocks.folder("opencl") / "libmock-icd.so")
    assert diagnosis(LD_LIBRARY_PATH=str(tmp_path))["problem"] == "library_missing"
    mocks.lacking_a_dependency(mocks.folder("opencl") / "libmock-icd.so", tmp_path / "broken/libvulkan.so.1")
    assert "libabsent.so.1" in diagnosis(LD_LIBRARY_PATH=str(tmp_path / "broken"))["reason"]


def test_the_shader_compiler_is_loaded_only_for_a_kernel_that_is_not_cached(tmp_path):
    code = f"""
result = (muster.tensor([1.0], {GPU!r}) + 2).tolist(), "libmuster_glsl" in open("/proc/self/maps").read()"""
    assert [python(code, MUSTER_CACHE_DIR=str(tmp_path)) for _ in range(2)] == [[[3], True], [[3], False]]


def test_the_validation_layers_would_speak():
    with pytest.raises(AssertionError, match="VUID-vkBindBufferMemory"):
        python(f"result = (muster.tensor([1.0], {GPU!r}) + 2).tolist()", **posing_as("fickle") | VALIDATED)


@pytest.mark.parametrize("kind", ["minimum", "minimum discrete"])
def test_work_is_cut_to_the_least_limits(kind, tmp_path):
    found = python(
        f"""
gpu = muster.Device({GPU!r})
def during(name, work):
    before = count(name)
    return work(), count(name) - before

kept, allocations = during("vkAllocateMemory", lambda: [gpu.allocate(n) for n in range(1, 5000)])
x = np.arange(66000 * 4 * 8, dtype=np.float32).reshape(66000, 8, 4)
there = ops.transpose(muster.tensor(x, {GPU!r}), 1, 2)
copy, copies = during("vkCmdCopyBuffer", lambda: muster.tensor(x, {GPU!r}).numpy())
turned, dispatches = during("vkCmdDispatch", there.numpy)
assert (copy == x).all() and (turned == x.swapaxes(1, 2)).all()
del there
for each in kept:
    gpu.free(each)
muster.trim({GPU!r})
result = allocations, copies, dispatches, count("vkAllocateMemory") - count("vkFreeMemory")""",
        **posing_as(kind) | VALIDATED | {"MOCK_MODULES": str(tmp_path)},
    )
    allocations, copies, dispatches, blocks_left = found
    assert allocations < 10 and dispatches == 2 and blocks_left < 10
    assert (copies > 0) == ("discrete" in kind), "only a card with memory of its own needs staging"
    modules = list(tmp_path.glob("*.spv"))
    assert modules
    for module in modules:
        subprocess.run(
            ["spirv-val", "--target-env", "vulkan1.2", "--uniform-buffer-standard-layout", module], check=True
        )


def test_a_long_kernel_takes_several_submissions():
    code = f"""
queries = muster.tensor(np.ones((64, 1, 32, 64), np.float32), {GPU!r})
keys = muster.tensor(np.full((1, 1, 20000, 64), 3, np.float32), {GPU!r})
before = count("vkQueueSubmit")
mixed = ops.scaled_dot_product_attention(queries, keys, keys, is_causal=True)  # which spares it most of the work
result = count("vkQueueSubmit") - before, np.unique(mixed.numpy().round(3)).tolist()"""
    assert python(code, **posing_as("")) == [2, [3]]


def test_a_replay_records_nothing():
    code = f"""
model = muster.Model({str(DIGITS[0])!r}, devices={GPU!r})
def run():
    before = count("vkCmdDispatch")
    model.run({{"image": np.zeros((1, 8, 8), np.float32)}})
    return count("vkCmdDispatch") - before
result = [run() for _ in range(5)]"""
    submitted, recorded, *replayed = python(code, **posing_as("") | VALIDATED)
    assert submitted >= recorded > 0 and replayed == [0, 0, 0]


def test_loops_that_the_software_renderer_cuts_short_give_no_result():
    code = f"""
try:
    x = muster.tensor(np.arange(70000, dtype=np.float32).reshape(1, 1, -1), {GPU!r})
    result = ops.max_pool1d(x, 69999).tolist()
except muster.DeviceLostError as error:
    result = str(error)"""
    assert "cut a kernel's loops short" in python(code)


AT_FIRST = """vkGetPipelineCacheData vkCreateDevice vkCreateDescriptorSetLayout vkCreatePipelineLayout vkCreateBuffer
vkAllocateMemory vkBindBufferMemory vkMapMemory vkCreateSemaphore vkCreateDescriptorPool vkAllocateDescriptorSets
vkCreateCommandPool vkAllocateCommandBuffers vkCreateQueryPool vkCreatePipelineCache vkCreateShaderModule
vkCreateComputePipelines"""
IN_EVERY_RUN = """vkResetCommandPool vkBeginCommandBuffer vkEndCommandBuffer vkQueueSubmit vkWaitSemaphores
vkGetSemaphoreCounterValue"""

SPLIT_BATCH = f"""
from onnx_models import load
from small_networks import cnn, images
inputs = images(300)
expected = load(cnn(), devices="cpu").run(inputs)["y"]

def run(call="", code=0, number=0):
    injected = count("injected")
    mock.mockFailOnce(call.encode(), code, number)
    model = load(cnn(), devices="cpu,opencl:0,{GPU}")
    np.testing.assert_allclose(model.run(inputs)["y"], expected, rtol=1e-4, atol=1e-4, err_msg=call)
    mock.mockFailOnce(b"", 0, 0)
    muster.Device({GPU!r}).reset()
    assert sum(share["items"] for share in model.report["devices"]) == 300
    return count("injected") > injected if call else [share["key"] for share in model.report["devices"]]
"""


def test_a_batch_over_three_apis_loses_no_row_whichever_call_fails(tmp_path):
    machine = posing_as("discrete") | {"MUSTER_CACHE_DIR": str(tmp_path), "MUSTER_PROBE_SECONDS": "0"}
    for call in AT_FIRST.split():  # the first of which is made only while the cache is empty
        assert python(f"{SPLIT_BATCH}result = run({call!r}, {FAILED}, 1)", **machine), f"{call} was not reached"
    code = f"""{SPLIT_BATCH}
failures = [(call, code) for call in {IN_EVERY_RUN!r}.split() for code in ({OUT_OF_MEMORY}, {LOST})]
result = [each for each in failures if not any([run(*each, number) for number in (1, 2, 3, 5, 8)])], run()"""
    assert python(code, **machine) == [[], ["cpu", "opencl:0", GPU]]
