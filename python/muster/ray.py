"""Runs a model over a Ray Data dataset, with one Muster in each actor. Needs the extra `muster-runtime[ray]`.

dataset.map_batches(Predictor, fn_constructor_args=["model.onnx"], batch_size=64, num_cpus=4,
                    compute=ray.data.ActorPoolStrategy(size=8))
"""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import muster

try:
    import ray
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("muster.ray needs Ray: pip install 'muster-runtime[ray]'", name="ray") from error

__all__ = ["Predictor"]

# How Ray hides the GPUs that it has not granted, for each family of devices.
_MASKS = {"cuda": ["CUDA_VISIBLE_DEVICES"], "hip": ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]}


def _granted_gpus(ids: list[str]) -> list[muster.Device]:
    """The devices behind Ray's GPU ids. Under a mask they are numbered anew; without one the ids are their ordinals."""
    if not ids:
        return []
    devices = muster.devices()
    families = {family: [device for device in devices if device.key.startswith(f"{family}:")] for family in _MASKS}
    for family, masks in _MASKS.items():
        if families[family] and any(os.environ.get(mask) == ",".join(ids) for mask in masks):
            return families[family]
    for family, masks in _MASKS.items():
        if families[family] and not any(mask in os.environ for mask in masks):
            return [device for device in families[family] if device.key.partition(":")[2] in ids]
    return []


def _within_grant() -> tuple[list[str], int | None]:
    """The devices and the number of threads that this actor may use."""
    if not ray.is_initialized():
        return ["auto"], None
    context = ray.get_runtime_context()
    if context.get_actor_id() is None and context.get_task_id() is None:
        return ["auto"], None
    resources = context.get_assigned_resources()
    ids = [str(number) for number in context.get_accelerator_ids().get("GPU", [])]
    gpus = _granted_gpus(ids)
    if len(gpus) < len(ids):
        message = f"Ray granted the GPUs {', '.join(ids)}, but Muster can use {len(gpus)} of them; see `muster doctor`"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    for gpu in gpus:
        if resources.get("GPU", 1) < 1 and gpu.memory_bytes:
            muster.set_memory_limit(gpu, int(resources["GPU"] * gpu.memory_bytes))
    cores = int(resources.get("CPU", 0))
    return [gpu.key for gpu in gpus] + (["cpu"] if cores or not gpus else []), max(cores, 1)


class Predictor:
    """A class for `Dataset.map_batches`, which makes one in each actor.

    It feeds each input of the model from the column of that name, and returns the outputs beside the other columns.
    It uses only the GPUs, and as many threads as the CPUs, that Ray granted to its actor.

    model: a path that every node can read, the bytes of the file, or a `ray.put` of those bytes.
    columns: the column of each input, where their names differ.
    preprocess: for columns of encoded images, as in `muster.load_image`; by default `muster.default_preprocess`.
    timeout: in seconds, for each batch.
    The other arguments are `muster.Model`'s.
    """

    def __init__(
        self,
        model: "str | os.PathLike[str] | bytes | ray.ObjectRef",
        *,
        columns: Mapping[str, str] | None = None,
        preprocess: str | None = None,
        precision: Literal["strict", "standard", "fast"] = "standard",
        outputs: Iterable[str] | None = None,
        pool: str | None = None,
        normalize: bool = False,
        timeout: float | None = None,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self.devices, self.threads = _within_grant()
        source = ray.get(model) if isinstance(model, ray.ObjectRef) else model
        self.model = muster.Model(
            source,
            ",".join(self.devices),
            self.threads,
            precision,
            outputs,
            pool=pool,
            normalize=normalize,
            cache=cache,
        )
        self._columns = {value.name: value.name for value in self.model.inputs} | dict(columns or {})
        self._preprocess = preprocess
        self._timeout = timeout
        self._path = source if isinstance(source, str | os.PathLike) else None

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        inputs = {name: self._input(batch, name, column) for name, column in self._columns.items()}
        results = self.model.run(inputs, timeout=self._timeout)
        rows = len(next(iter(batch.values())))
        for name, result in results.items():
            if result.shape[:1] != (rows,):
                raise ValueError(f"output '{name}' has shape {result.shape}, not one entry for each of {rows} rows")
        others = {column: values for column, values in batch.items() if column not in self._columns.values()}
        return others | results

    def _input(self, batch: Mapping[str, NDArray[Any]], name: str, column: str) -> NDArray[Any]:
        if column not in batch:
            raise ValueError(
                f"input '{name}' needs the column '{column}', but the batch has {', '.join(map(repr, batch))}; "
                f"name another with columns={{'{name}': ...}}"
            )
        values = np.asarray(batch[column])
        if values.dtype != object:
            return values
        rows = [self._image(name, row) if isinstance(row, bytes) else np.asarray(row) for row in values]
        for row in rows:
            if row.shape != rows[0].shape:
                raise ValueError(
                    f"column '{column}' has rows of shapes {rows[0].shape} and {row.shape}; pad them alike"
                )
        return np.stack(rows)

    def _image(self, name: str, encoded: bytes) -> NDArray[Any]:
        declared = next(value for value in self.model.inputs if value.name == name)
        return muster.load_image(encoded, self._preprocess or muster.default_preprocess(declared, self._path)).numpy()
