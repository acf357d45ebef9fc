"""InferenceSession, over muster.Model."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .._core import Model, Tensor
from .._errors import Error
from ._binding import IOBinding
from ._errors import Fail, InvalidArgument, status, translated
from ._inputs import Input, NodeArg, describe
from ._options import RunOptions, SessionOptions, refusal
from ._providers import CPU, ProviderOptions, Providers, choose
from ._values import OrtValue


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def _addresses(value: OrtValue) -> range:
    return range(value.data_ptr(), value.data_ptr() + value.tensor_size_in_bytes())


class InferenceSession:
    """Any number of threads may run it at once. Programs subclass it, so its private names are mangled."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **_tuning: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"Unable to load from type '{type(path_or_bytes)}'")
        # Programs such as Optimum read these two.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self.__source = path_or_bytes
        self.__options = options = sess_options or SessionOptions()
        self.__load(providers, provider_options)

        self.__inputs = {value.name: Input(value, options._sizes) for value in self.__model.inputs}
        self.__required = [name for name, each in self.__inputs.items() if not each.is_optional]
        self.__inputs.update({value.name: Input(value, {}) for value in self.__model.overridable_inputs})
        self.__outputs = {value.name: describe(value, options._sizes) for value in self.__model.outputs}
        self.__initializers = dict(options._initializers)
        if fixed := self.__initializers.keys() - {value.name for value in self.__model.overridable_inputs}:
            raise refusal(f"replacing initializers that are not also inputs: {', '.join(sorted(fixed))}")
        if options.optimized_model_filepath:
            self.__save(Path(options.optimized_model_filepath))
        if options.enable_profiling:
            warnings.warn("enable_profiling writes no file on Muster: use muster.profile", stacklevel=2)

    def __load(self, providers: Providers, provider_options: ProviderOptions) -> None:
        devices, chosen = choose(providers, provider_options)
        if devices == "cpu" and self.__options._entries.get("session.disable_cpu_ep_fallback") == "1":
            raise status(Fail, f"Only {CPU} can be used, but fallback to it has been disabled")
        try:
            self.__model = Model(self.__source, devices, max(self.__options.intra_op_num_threads, 0) or None)
        except Error as error:
            raise translated(error) from error
        self.__providers = chosen

    def __save(self, path: Path) -> None:
        """Muster optimises as it runs, so a program that loads this file later gets the model as it was."""
        if path.suffix == ".ort":
            raise refusal("saving in the ORT format")
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(self.__source if isinstance(self.__source, bytes) else Path(self.__source).read_bytes())
            try:
                Model(draft, "cpu")
            except Error as error:
                raise refusal("optimized_model_filepath for a model with external data") from error
            draft.replace(path)

    def get_inputs(self) -> list[NodeArg]:
        return [self.__inputs[value.name].described for value in self.__model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return list(self.__outputs.values())

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [self.__inputs[value.name].described for value in self.__model.overridable_inputs]

    def get_modelmeta(self) -> ModelMetadata:
        header = self.__model.header
        return ModelMetadata(
            producer_name=header["producer"],
            graph_name=header["graph_name"],
            graph_description=header["graph_description"],
            domain=header["domain"],
            description=header["description"],
            version=2**63 - 1 if header["version"] is None else header["version"],
            custom_metadata_map=self.__model.metadata,
        )

    def get_session_options(self) -> SessionOptions:
        return self.__options

    def get_providers(self) -> list[str]:
        """Those asked for that are usable, and the CPU's, even if MUSTER_DEVICES puts the work elsewhere."""
        return list(self.__providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return dict(self.__providers)

    def set_providers(self, providers: Providers = None, provider_options: ProviderOptions = None) -> None:
        self.__load(providers, provider_options)

    def disable_fallback(self) -> None:
        """Has no effect, and nor has enable_fallback: a device that fails during a run raises EPFail."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        return ""

    def __run(
        self, names: Sequence[str], feed: Mapping[str, Any], options: RunOptions | None, **more: Any
    ) -> list[Any]:
        if missing := [name for name in self.__required if name not in feed]:
            raise ValueError(f"Required inputs ({missing}) are missing from input feed ({list(feed)}).")
        given = {}
        for name, value in {**self.__initializers, **feed}.items():
            if name not in self.__inputs:
                raise status(InvalidArgument, f"Invalid input name: {name}")
            given[name] = self.__inputs[name].checked(value)
        for name in names:
            if name not in self.__outputs:
                raise status(InvalidArgument, f"Invalid output name:{name}")
        try:
            results = self.__model.run(given, cancel=options._token if options else None, **more)
        except Error as error:
            raise translated(error) from error
        return [results[name] for name in names]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        return self.__run(output_names or list(self.__outputs), input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(result) for result in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls callback(results, user_data, error message or "") on another thread."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                results, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if iobinding._session is not self:
            raise ValueError("IOBinding must be used with the session that created it.")
        bound = iobinding._outputs
        if not bound:
            raise RuntimeError("At least one output should be requested.")
        # A buffer that overlaps an input, as a cache may be, is written only after the run.
        buffers = {name: place._tensor for name, place in bound.items() if isinstance(place, OrtValue)}
        taken = [_addresses(value) for value in iobinding._inputs.values() if value.is_tensor()]
        spans = {name: _addresses(OrtValue(buffer)) for name, buffer in buffers.items()}
        direct = {
            name: buffers[name]
            for name, own in spans.items()
            if not any(own.start < other.stop and other.start < own.stop for other in taken)
        }
        results = self.__run(list(bound), iobinding._inputs, run_options, out=direct, to_host=False)
        iobinding._results = []
        for (name, place), result in zip(bound.items(), results, strict=True):
            if isinstance(place, str):
                place = OrtValue(result.to(place) if isinstance(result, Tensor) else result)
            elif name not in direct:
                place.update_inplace(OrtValue(result))
            iobinding._results.append(place)
        # ONNX Runtime has finished when it returns, and programs reuse their buffers on any stream.
        iobinding.synchronize_outputs()
