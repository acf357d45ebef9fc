"""What a card with 132 compute units and tensor cores is asked to do, and what it gives. The card is a mock."""

import ml_dtypes
import numpy as np
import pytest
from on_mock_card import HOPPER, counting, on_mock_card
from onnx_models import floats, kernels_of, load, make_model

import muster
from gpu_check import onnx_layers
from gpu_check.architectures import Network, decoder, minilm, resnet50
from gpu_check.work import Case
from muster import ops

CARD = "cuda:0"
WITHOUT_ARITHMETIC = HOPPER | {"gflops": 1e9}
PLAIN = [f"ran:{name}" for name in ("blas_gemm", "muster_matmul", "muster_convolution", "muster_attention")]
ON_TENSOR_CORES = [
    f"ran:{name}/mma" for name in ("blas_gemm", "muster_matmul", "muster_convolution", "muster_mma_attention")
]


def warm_run(build, precision, batch, folder, *names):
    """The counts of one run of a network at its real size, from tensors on the card to tensors there."""
    case = Case(Network(build, small=False), precision, batch)
    model = muster.Model(
        onnx_layers.save(case.network, case.dtype, folder),
        CARD,
        precision="fast" if precision == "TF32" else "standard",
    )
    name, array = case.draw_input()
    inputs = {name: muster.tensor(array, CARD)}
    for _ in range(3):
        results = model.run(inputs, to_host=False)
    muster.Device(CARD).synchronize()
    with counting("launches:0", "ran:blas_prepare", *PLAIN, *ON_TENSOR_CORES, *names) as counts:
        results = model.run(inputs, to_host=False)
        muster.Device(CARD).synchronize()
    assert results["logits"].device == CARD and not model.report["notes"]
    counts["launches"] = counts["launches:0"] - counts["ran:blas_prepare"]  # the mock library's first of two kernels
    return counts


def total(counts, names):
    return sum(counts[name] for name in names)


@pytest.mark.parametrize("batch", [1, 64])
@on_mock_card(WITHOUT_ARITHMETIC)
def test_minilm_in_half_floats_takes_no_more_launches_and_multiplies_only_on_tensor_cores(batch, tmp_path):
    wide, half = (warm_run(minilm, precision, batch, tmp_path) for precision in ("f32", "f16"))
    # A layer has one product for queries, keys and values, then attention, and three more.
    assert (total(wide, PLAIN), total(wide, ON_TENSOR_CORES)) == (6 * 5, 0)
    assert (total(half, PLAIN), total(half, ON_TENSOR_CORES)) == (0, 6 * 5)
    assert half["launches"] <= wide["launches"]


@pytest.mark.parametrize(("precision", "batch"), [("f32", 16), ("TF32", 16), ("f16", 16), ("f16", 1)])
@on_mock_card(WITHOUT_ARITHMETIC)
def test_resnet50_has_no_epilogue_of_its_own(precision, batch, tmp_path):
    counts = warm_run(resnet50, precision, batch, tmp_path, "ran:muster_finish_gemm")
    assert counts["ran:muster_finish_gemm"] == 0
    assert total(counts, PLAIN if precision == "f32" else ON_TENSOR_CORES) == 53 + 1
    # The image's layout, the two poolings, and in half floats the cast of the last.
    assert counts["launches"] <= 54 + 4


@pytest.mark.parametrize("network", ["minilm", "resnet50"])
@on_mock_card(WITHOUT_ARITHMETIC)
def test_a_warm_run_of_tensors_allocates_nothing_and_copies_nothing_to_the_host(network, tmp_path):
    calls = ["cuMemAlloc_v2", "cuMemHostAlloc", "cuMemcpyDtoHAsync_v2", "cuGraphInstantiateWithFlags", "cuLaunchKernel"]
    counts = warm_run(globals()[network], "f16", 4, tmp_path, *calls, "cuGraphLaunch")
    assert [counts[call] for call in calls] == [0] * len(calls) and counts["cuGraphLaunch"] == 1


@on_mock_card(WITHOUT_ARITHMETIC)
def test_a_batch_is_cut_to_hide_its_transfers_only_if_the_parts_still_fill_the_card(tmp_path):
    model = muster.Model(onnx_layers.save(Network(resnet50, small=False), "float32", tmp_path), CARD)
    for rows, parts in ((64, 1), (128, 2)):
        with counting("ran:muster_pool") as counts:
            model.run({"image": np.zeros((rows, 3, 224, 224), np.float32)})
        assert counts["ran:muster_pool"] == parts


@pytest.mark.parametrize("family", ["cuda", "hip"])
@pytest.mark.parametrize("network", ["minilm", "resnet50"])
@on_mock_card()
def test_half_float_networks_agree_with_the_cpu(family, network, tmp_path):
    case = Case(Network(globals()[network], small=True), "f16", 2)
    path, inputs = onnx_layers.save(case.network, case.dtype, tmp_path), dict([case.draw_input()])
    expected, got = (muster.Model(path, key).run(inputs)["logits"].astype(float) for key in ("cpu", f"{family}:0"))
    assert 0 < np.linalg.norm(got - expected) / np.linalg.norm(expected) < 2e-3
    strict = muster.Model(path, f"{family}:0", precision="strict").run(inputs)["logits"]
    np.testing.assert_allclose(strict, expected, rtol=2**-10, atol=1e-5)


@on_mock_card()
def test_a_half_float_decoder_keeps_its_caches_in_place_and_gives_the_cpus_tokens(tmp_path):
    path = onnx_layers.save(Network(decoder, small=True), "float16", tmp_path)
    tokens = [
        list(muster.Generator(path, key).generate(range(5, 14), max_new_tokens=5, stop=())) for key in ("cpu", CARD)
    ]
    assert tokens[1] == tokens[0]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@on_mock_card()
def test_eager_ops_on_half_floats_use_tensor_cores_and_sum_in_f32(dtype):
    # In half floats, a sum of 4,096 ones would stop growing at 2,048 or sooner.
    ones = muster.tensor(np.ones((5, 4096), dtype), CARD)
    with counting(*PLAIN, *ON_TENSOR_CORES) as first:
        ops.matmul(ones, ops.transpose(ones, 0, 1)).tolist()
    with counting(*PLAIN, *ON_TENSOR_CORES) as counts:
        assert ops.matmul(ones, ops.transpose(ones, 0, 1)).tolist() == [[4096] * 5] * 5
    assert (total(counts, PLAIN), total(counts, ON_TENSOR_CORES)) == (0, 1)
    assert (total(first, PLAIN), total(first, ON_TENSOR_CORES)) == (1, 2), "the trial runs each form once"


@on_mock_card()
def test_eager_ops_round_to_tf32_only_when_asked():
    x = muster.tensor(np.float32([[1 + 2**-11 + 2**-20] * 3]), CARD)
    identity = muster.tensor(np.eye(3, dtype=np.float32), CARD)
    assert (x @ identity).tolist() == x.tolist()
    muster.set_op_precision("fast")
    assert (x @ identity).tolist() == [[1 + 2**-10] * 3], "to the nearest, not towards zero"


@on_mock_card()
def test_views_that_start_between_chunks_get_plans_of_their_own():
    x, weights = floats(9, 40).astype(np.float16), floats(32, 32).astype(np.float16)
    on_card, flat = muster.tensor(x, CARD), muster.tensor(np.zeros(9 * 32 + 1, np.float16), CARD)
    for start in (0, 1, 8, 3):
        out = ops.reshape(ops.narrow(flat, 0, start % 2, 9 * 32), (9, 32))
        ops.matmul(ops.narrow(on_card, 1, start, 32), muster.tensor(weights, CARD), out=out)
        np.testing.assert_allclose(
            out.numpy(), x[:, start : start + 32].astype(float) @ weights, rtol=2**-10, atol=1e-5
        )


HALF = {"w": floats(16, 16).astype(np.float16), "large": np.float16(6e4), "small": np.float16(1 / 6e4)}
BEYOND_HALF_FLOATS = {
    "a product that is scaled down again": (
        "a = MatMul(x, w) b = Abs(a) c = Mul(b, large) d = Mul(c, large) e = Mul(d, small) y = Mul(e, small)"
    ),
    "a product before a function that kernels do not fuse": "a = Abs(x) b = MatMul(a, huge) y = Sqrt(b)",
    "a residual stream before its norm": (
        "a = Mul(x, large) b = MatMul(x, w) c = Add(a, b) y = LayerNormalization(c, one)"
    ),
    "weights that a scale would make too large": "a = MatMul(x, w) b = Mul(a, large) c = Abs(b) y = Mul(c, small)",
    "weights that a scale would make too small": (
        "a = MatMul(x, w) b = Mul(a, small) c = Mul(b, small) d = Abs(c) e = Mul(d, large) y = Mul(e, large)"
    ),
}


@on_mock_card()
def test_only_what_is_multiplied_is_rounded_to_half_floats():
    x = {"x": 4 * floats(3, 16).astype(np.float16)}
    for name, body in BEYOND_HALF_FLOATS.items():
        model = make_model(body, x, HALF | {"huge": np.full((16, 16), 6e4, np.float16), "one": np.ones(16, np.float16)})
        expected, got = (load(model, devices=key).run(x)["y"] for key in ("cpu", CARD))
        assert np.isfinite(expected).all() and expected.any()
        np.testing.assert_allclose(got, expected, rtol=2**-9, atol=2**-9, err_msg=name)


@on_mock_card()
def test_f32_weights_beside_half_floats_are_not_rounded_and_a_cast_still_rounds(tmp_path):
    x = {"x": np.float16([[1, 300]])}
    fine = np.float32([[1 + 2**-20, 0], [0, 1]])
    upcast = make_model("a = Neg(x) b = Cast<to=1>(a) y = MatMul(b, w)", x, {"w": fine})
    assert load(upcast, devices=CARD).run(x)["y"].tolist() == [[-fine[0, 0], -300]]
    rounded = make_model("a = Cast<to=1>(x) b = Mul(a, a) c = Cast<to=10>(b) y = Sqrt(c)", x)
    assert load(rounded, devices=CARD).run(x)["y"].tolist() == [[1, np.inf]]
    assert kernels_of(load(rounded, devices=CARD), x, tmp_path) == ["map"]


def assert_falls_back(form):
    x = {"x": floats(130, 128).astype(np.float16)}
    model = make_model("y = MatMul(x, w)", x, {"w": floats(128, 128).astype(np.float16)})
    on_card = load(model, devices=CARD)
    np.testing.assert_allclose(on_card.run(x)["y"], load(model, devices="cpu").run(x)["y"], rtol=2**-10, atol=1e-4)
    assert any(f"does without {form}" in note and "failed its trial" in note for note in on_card.report["notes"])


@on_mock_card(MOCK_BLAS="wrong")
def test_a_library_that_is_wrong_is_done_without():
    assert_falls_back("the vendor's library")


@on_mock_card(MOCK_BLAS="no_algorithms", MOCK_PTX="swapped_rows")
def test_tensor_cores_that_are_wrong_are_done_without():
    assert_falls_back("tiles of 32 on tensor cores")


@on_mock_card(MOCK_BLAS="no_algorithms", MOCK_MISCOMPILE="__cvta_generic_to_shared=absent")
def test_tensor_cores_that_do_not_compile_are_done_without():
    assert_falls_back("tiles of 32 on tensor cores")


@on_mock_card(MOCK_BLAS="relu_drops_nan")
def test_nan_passes_a_relu_although_the_librarys_would_lose_it():
    x = {"x": floats(130, 128)}
    x["x"][7, 3] = np.nan
    y = load(make_model("a = MatMul(x, w) y = Relu(a)", x, {"w": floats(128, 128)}), devices=CARD).run(x)["y"]
    assert np.isnan(y[7]).all() and np.isnan(y).sum() == 128
