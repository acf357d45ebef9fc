"""What the predictor makes of a grant and of a batch, with a mock for Ray. tests/ray has the real one."""

import importlib
import io
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cli_support import difference_model, identity_model, noise, save_model, unit, value
from onnx import helper

import muster

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def in_actor(monkeypatch):
    """Imports muster.ray in an actor that was granted these resources."""

    def enter(resources, gpu_ids=()):
        context = SimpleNamespace(
            get_actor_id=lambda: "actor",
            get_assigned_resources=lambda: resources,
            get_accelerator_ids=lambda: {"GPU": list(gpu_ids)},
        )
        ray = SimpleNamespace(is_initialized=lambda: True, get_runtime_context=lambda: context, ObjectRef=type(None))
        monkeypatch.setitem(sys.modules, "ray", ray)
        return importlib.import_module("muster.ray")

    for mask in ("CUDA", "HIP", "ROCR"):
        monkeypatch.delenv(f"{mask}_VISIBLE_DEVICES", raising=False)
    yield enter
    sys.modules.pop("muster.ray", None)
    vars(muster).pop("ray", None)


def test_without_ray_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match=r"muster-runtime\[ray\]"):
        importlib.import_module("muster.ray")


@pytest.mark.parametrize(
    ("resources", "ids", "mask", "found", "expected"),
    [
        ({"CPU": 3.0}, [], None, ["cuda:0"], ("cpu", 3, {})),
        ({"CPU": 0.5}, [], None, [], ("cpu", 1, {})),
        ({"CPU": 2, "GPU": 2}, ["2", "3"], "CUDA", ["cuda:0", "cuda:1", "hip:0"], ("cuda:0,cuda:1,cpu", 2, {})),
        ({"GPU": 1}, ["1"], "HIP", ["cuda:0", "hip:0", "opencl:0"], ("hip:0", 1, {})),
        ({"GPU": 0.25}, ["1"], None, ["cuda:0", "cuda:1"], ("cuda:1", 1, {"cuda:1": 250})),
    ],
)
def test_only_what_ray_grants_is_used(in_actor, monkeypatch, resources, ids, mask, found, expected):
    asked, limits = [], {}
    if mask:
        monkeypatch.setenv(f"{mask}_VISIBLE_DEVICES", ",".join(ids))
    monkeypatch.setattr(muster, "devices", lambda: [SimpleNamespace(key=key, memory_bytes=1000) for key in found])
    monkeypatch.setattr(muster, "set_memory_limit", lambda device, nbytes: limits.update({device.key: nbytes}))
    monkeypatch.setattr(muster, "Model", lambda *given, **_: asked.extend(given[1:3]) or SimpleNamespace(inputs=[]))
    in_actor(resources, ids).Predictor("model.onnx")
    assert (*asked, limits) == expected


def test_a_gpu_that_cannot_be_used_is_not_passed_over_in_silence(in_actor, monkeypatch):
    monkeypatch.setattr(muster, "devices", list)
    with pytest.warns(RuntimeWarning, match="granted the GPUs 0, but Muster can use 0"):
        assert in_actor({"GPU": 1}, ["0"]).Predictor(difference_model()).devices == ["cpu"]


def test_columns_feed_inputs_and_the_others_pass_through(in_actor):
    predictor = in_actor({"CPU": 1}).Predictor(difference_model(), columns={"b": "right"})
    a = np.arange(6, dtype=np.float32).reshape(3, 2)
    lists = np.empty(3, object)
    lists[:] = list(a * 3)
    result = predictor({"a": a, "right": lists, "id": np.arange(3)})
    assert result.keys() == {"id", "y"}
    np.testing.assert_array_equal(result["y"], -2 * a)
    with pytest.raises(ValueError, match="input 'b' needs the column 'right', but the batch has 'a', 'b'"):
        predictor({"a": a, "b": a})
    lists[2] = np.zeros(5, np.float32)
    with pytest.raises(ValueError, match=r"'right' has rows of shapes \(2,\) and \(5,\)"):
        predictor({"a": a, "right": lists})


def test_encoded_images_are_decoded(in_actor):
    image, file = noise(5, 4), io.BytesIO()
    image.save(file, "PNG")
    predictor = in_actor({"CPU": 1}).Predictor(identity_model(["n", 3, 4, 5]), preprocess="unit")
    result = predictor({"x": np.array([file.getvalue()] * 2, object)})
    np.testing.assert_allclose(result["y"], [unit(image)] * 2, rtol=1e-6)


def test_images_follow_the_config_beside_the_model(in_actor):
    image, file = noise(5, 4), io.BytesIO()
    image.save(file, "PNG")
    Path("preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.5}')
    result = in_actor({"CPU": 1}).Predictor(identity_model(["n", 3, 4, 5]))({"x": np.array([file.getvalue()], object)})
    np.testing.assert_allclose(result["y"], [unit(image) * 2 - 1], atol=1e-6)


def test_an_output_without_rows_is_refused(in_actor):
    model = save_model([helper.make_node("ReduceSum", "x", "y")], [value("x", ["n"])], [value("y")])
    with pytest.raises(ValueError, match="not one entry for each of 2 rows"):
        in_actor({"CPU": 1}).Predictor(model)({"x": np.ones(2, np.float32)})
