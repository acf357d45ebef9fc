"""Muster beside other libraries on one card, and the memory that it gives back."""

import importlib.util
import json
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import muster
from muster import ops

from .work import Job, reporting_failure, tell, verdict

VALUES = np.arange(1 << 12, dtype=np.float32).reshape(64, 64)


def check_idle_trimming(job: Job) -> None:
    muster.set_idle_trim(0.5)
    size = 1 << (20 if job.small else 28)
    ops.neg(muster.tensor(np.ones(size // 4, np.float32), job.device)).numpy()
    busy = muster.memory_stats(job.device)
    deadline = time.monotonic() + 10
    while (idle := muster.memory_stats(job.device))["reserved"] + idle["pinned"] > idle["active"]:
        if time.monotonic() > deadline:
            break
        time.sleep(0.1)
    is_returned = busy["reserved"] >= size and idle["reserved"] == idle["active"] and idle["pinned"] == 0
    text = ", ".join(f"{key} {busy[key] >> 10} to {idle[key] >> 10} KiB" for key in ("reserved", "pinned"))
    verdict("idle trimming", is_returned, text)


def check_with_itself(job: Job) -> None:
    x = muster.tensor(VALUES, job.device)
    views = {
        "DLPack": muster.from_dlpack(x.__dlpack__(max_version=(1, 0))),
        "the CUDA Array Interface": muster.from_dlpack(
            SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__)
        ),
    }
    ops.mul(x, -1, out=x)
    for name, view in views.items():
        verdict(f"{name}, with itself", np.array_equal(view.numpy(), -VALUES), "a write shows through the view")


def check_with_pytorch(job: Job) -> None:
    """Each side is kept busy before it hands its result over, so that a missing handshake reads stale memory."""
    import torch

    device = "cuda:" + job.device.partition(":")[2]
    size = 4096
    for name, stream in (
        ("its default stream", torch.cuda.default_stream(device)),
        ("another", torch.cuda.Stream(device)),
    ):
        with torch.cuda.stream(stream):
            theirs, mean = torch.ones(size, size, device=device), torch.full((size, size), 1 / size, device=device)
            for _ in range(10):
                theirs = theirs @ mean + 1
            ours, factor = muster.from_dlpack(theirs), muster.from_dlpack(mean)
            is_shared = sum(muster.native_buffer(ours)) == theirs.data_ptr()
            for _ in range(10):
                ours = ours @ factor + 1
            worst = (torch.from_dlpack(ours) - 21).abs().max().item()
        verdict(
            f"DLPack, with PyTorch on {name}", is_shared and worst < 1e-3, f"ten products each way, off by {worst:.1e}"
        )

    x = muster.tensor(VALUES, job.device) * 2
    theirs = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__), device=device) + 1
    back = muster.from_dlpack(SimpleNamespace(__cuda_array_interface__=theirs.__cuda_array_interface__))
    verdict("the CUDA Array Interface, with PyTorch", np.array_equal(back.numpy(), 2 * VALUES + 1), "there and back")


def check_recorder(job: Job) -> None:
    import torch

    from .rival import captured

    torch.cuda.set_device(job.device)
    x = torch.ones(1 << 20, device=job.device)
    muster.Device(job.device).synchronize()
    refusals = muster.arm_recorder()
    graph = captured(lambda: x.sin().cos().exp())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        with muster.profile(path):
            graph.replay()
            torch.cuda.synchronize()
        events = json.loads(path.read_text())["traceEvents"]
    muster.disarm_recorder()
    kernels = sum(event.get("cat") == "kernel" for event in events)
    arrows = sum(event.get("cat") == "dependency" and event["ph"] == "s" for event in events)
    graph.replay()  # with CUPTI gone
    torch.cuda.synchronize()
    text = "; ".join([f"{kernels} of 3 kernels and {arrows} of 2 arrows", *refusals])
    verdict("the recorder, on PyTorch's graph", (kernels, arrows) == (3, 2), text)


def pytorch_has_a_card() -> bool:
    return importlib.util.find_spec("torch") is not None and bool(importlib.import_module("torch").cuda.is_available())


def check(job: Job) -> None:
    for each in (check_idle_trimming, check_with_itself) if job.has_streams else (check_idle_trimming,):
        with reporting_failure(each.__name__):
            each(job)
    if not job.has_streams:
        return
    if not pytorch_has_a_card():
        tell("note", "not checked", text="sharing with PyTorch and recording its graphs: it has no card here")
        return
    for each in (check_with_pytorch, check_recorder) if job.device.startswith("cuda") else (check_with_pytorch,):
        with reporting_failure(each.__name__):
            each(job)
