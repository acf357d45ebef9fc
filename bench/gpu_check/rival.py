"""PyTorch's times for the same cases, eager and as a CUDA graph."""

from collections.abc import Callable

import torch

from .architectures import decoder
from .torch_layers import TorchLayers
from .work import Case, Job, reporting_failure, tell


def captured(work: Callable[[], object]) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph


def time_case(job: Job, case: Case, device: str) -> None:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = case.precision == "TF32"
    layers = TorchLayers(device, getattr(torch, case.dtype))
    x = torch.from_numpy(case.draw_input()[1]).to(device)
    is_decoder = case.network.build is decoder
    if is_decoder:
        x = x[:, :1].clone()
    elif x.ndim == 4:
        x = x.contiguous(memory_format=torch.channels_last)

    def work() -> object:
        y = case.network.build(layers.start(), x, job.small)
        return x.copy_(y.argmax(-1)) if is_decoder else y

    # A generator reads each token before it goes on.
    synchronize = x.item if is_decoder else torch.cuda.synchronize if x.is_cuda else x.numel
    tell("time", case.name, contender="PyTorch", milliseconds=job.milliseconds(work, synchronize))
    if x.is_cuda:
        tell(
            "time",
            case.name,
            contender="PyTorch, graph",
            milliseconds=job.milliseconds(captured(work).replay, synchronize),
        )


def measure(job: Job) -> None:
    """PyTorch calls AMD's cards cuda too. Beside a mock card it has only the CPU, which serves to try this code."""
    device = "cuda:" + job.device.partition(":")[2] if torch.cuda.is_available() else "cpu"
    if device == "cpu" and not job.small:
        return tell("note", "PyTorch", text="it cannot use the card, and so is not timed")
    if device != "cpu":
        torch.cuda.set_device(device)
    tell("note", "PyTorch", text=f"{torch.__version__}, on {device}")
    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        for case in job.cases():
            with reporting_failure(f"PyTorch's {case.name}"):
                time_case(job, case, device)
