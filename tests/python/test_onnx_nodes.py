"""ONNX's own test cases, from the onnx package, through muster.onnx_backend."""

import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx_models import assert_like_onnx_runtime

import muster
from muster import onnx_backend

EXPECTED_REFUSALS = set(Path(__file__).with_name("onnx_refusals.txt").read_text().split())

# Its expected values count what ceil_mode adds beyond the padding in the divisor. PyTorch and ONNX Runtime do not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"

# Their expected values are NumPy's random numbers. test_deployed_operators.py checks the distribution.
RANDOM = "test_bernoulli"

# They expect NumPy's rounding error of 1.9e-7, to within 1e-7, where the result is exactly 0.
NOISY = "test_dft_inverse"

# These spell out log(1 + 3e-8), and expect more digits than the type has. Only the fused form gives them, and a graph
# of constants is computed as it stands.
NEEDS_FUSION = re.compile(r"logsoftmax_small_log_probability_float(32|64).*expanded(_ver18)?$")


def as_array(value):
    """A sequence stays a list, and an empty optional None."""
    if value is None or isinstance(value, list):
        return value and [as_array(item) for item in value]
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def stored_tensors(folder, role):
    count = len(list(folder.glob(f"{role}_*.pb")))
    return [onnx.load_tensor(folder / f"{role}_{index}.pb") for index in range(count)]


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some cases overflow on purpose
        return [*load_model_tests(kind="node"), *load_model_tests(kind="simple")]


def model_of(case):
    return case.model or onnx.load(Path(case.model_dir) / "model.onnx")


def data_sets_of(case):
    if case.data_sets is not None:
        return case.data_sets
    folders = sorted(Path(case.model_dir).glob("test_data_set_*"))
    return [(stored_tensors(folder, "input"), stored_tensors(folder, "output")) for folder in folders]


def assert_similar(expected, actual, case):
    if isinstance(expected, list):
        assert isinstance(actual, list)
        assert len(actual) == len(expected)
        for pair in zip(expected, actual, strict=True):
            assert_similar(*pair, case)
    elif expected is None:
        assert actual is None
    else:
        Runner.assert_similar_outputs([expected], [actual], case.rtol, case.atol)


def run_case(case, fed_inputs):
    """Feeds the first `fed_inputs` inputs, and makes the other tensors constants of the model."""
    model = model_of(case)
    prepared = onnx_backend.prepare(model)
    for given, expected in data_sets_of(case):
        inputs = [as_array(value) for value in given]
        if fed_inputs is not None:
            fixed = onnx.ModelProto()
            fixed.CopyFrom(model)
            for declared, array in list(zip(model.graph.input, inputs, strict=False))[fed_inputs:]:
                if declared.type.HasField("tensor_type"):
                    fixed.graph.initializer.append(numpy_helper.from_array(array, declared.name))
            prepared = onnx_backend.prepare(fixed)
            constants = {initializer.name for initializer in fixed.graph.initializer}
            inputs = [
                array
                for declared, array in zip(model.graph.input, inputs, strict=False)
                if declared.name not in constants
            ]
        assert_similar([as_array(value) for value in expected], list(prepared.run(inputs)), case)


def names_its_reason(case, error):
    """Whether the message names an operator of the model, or a type that is not an ordinary tensor's."""
    text = onnx.printer.to_text(model_of(case))
    reason = str(error).rpartition("does not support: ")[2]
    operators = set(re.findall(r"= (?:[\w.]+\.)?(\w+)", text))
    return bool(operators & set(re.findall(r"\w+", reason))) or re.search(r"type string", reason)


@pytest.mark.parametrize("fed_inputs", [None, 1, 0], ids=["as given", "constant parameters", "all constant"])
def test_every_case_passes_but_those_listed_as_refused(cases, fed_inputs):
    refused = set()
    faults = []
    for case in cases:
        if case.name.startswith((DISPUTED, RANDOM, NOISY)) or (fed_inputs == 0 and NEEDS_FUSION.search(case.name)):
            continue
        try:
            run_case(case, fed_inputs)
        except muster.UnsupportedError as error:
            refused.add(case.name)
            if not names_its_reason(case, error):
                faults.append(f"{case.name}: refused without a name: {error}")
        except (AssertionError, muster.Error) as error:
            faults.append(f"{case.name}: {' '.join(str(error).split())[:300]}")
    assert not faults, "\n".join(sorted(faults))
    assert refused == EXPECTED_REFUSALS


def test_the_disputed_case_gives_what_onnx_runtime_gives(cases):
    (case,) = (case for case in cases if case.name == DISPUTED)
    assert_like_onnx_runtime(case.model, {"x": case.data_sets[0][0][0]})


def test_the_noisy_cases_give_what_numpy_gives_in_doubles(cases):
    noisy = [case for case in cases if case.name.startswith(NOISY)]
    assert len(noisy) == 2
    for case in noisy:
        inputs = case.data_sets[0][0]
        actual = onnx_backend.prepare(case.model).run(inputs)[0] @ np.array([1, 1j])
        np.testing.assert_allclose(actual, np.fft.ifft(inputs[0] @ np.array([1, 1j]), axis=1), rtol=case.rtol)


def test_a_node_runs_alone_in_the_operator_set_asked_for():
    x = np.zeros((2, 2, 2), np.float32)
    node = helper.make_node("Softmax", ["x"], ["y"])
    np.testing.assert_allclose(onnx_backend.run_node(node, [x])["y"], np.full_like(x, 1 / 2))
    np.testing.assert_allclose(onnx_backend.run_node(node, [x], opset_version=11)[0], np.full_like(x, 1 / 4))


def parse(body):
    return onnx.parser.parse_model(f'<opset_import: ["" : 18]> test (float[1, 1] x) => (y) {{ {body} }}')


def test_inputs_come_as_a_list_a_dict_or_a_lone_array():
    x = np.ones((1, 1), np.float32)
    prepared = onnx_backend.prepare(parse("y = Neg(x)"), "CPU", threads=1)
    assert [prepared.run(inputs).y.item() for inputs in ([x], {"x": x}, x)] == [-1, -1, -1]
    with pytest.raises(muster.InvalidArgumentError, match=r"expected 1 inputs \(x\), not 2"):
        prepared.run([x, x])


def test_the_backend_says_what_it_can_run():
    assert onnx_backend.is_compatible(parse("y = Neg(x)"))
    assert not onnx_backend.is_compatible(parse("y = ImageDecoder(x)"))
    assert onnx_backend.supports_device("CPU")
    assert not onnx_backend.supports_device("CUDA:999")


def test_onnx_is_imported_only_when_the_backend_is_used():
    script = "import sys, muster; assert 'onnx' not in sys.modules; assert muster.onnx_backend.supports_device('CPU')"
    subprocess.run([sys.executable, "-c", script], check=True)
