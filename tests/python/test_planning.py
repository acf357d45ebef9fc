"""The planner, the cost model and calibration, as Python and the command give them."""

import json
import subprocess
import sys

import mocks
import pytest
from cli_support import muster as command

import muster

FIGURES = ("f32_gflops", "f64_gflops", "h2d_gb_s", "d2h_gb_s", "launch_us")


def test_a_plan_is_ranges_by_key_with_the_fastest_first():
    plan = muster.plan_batch(12, [("slow", 1, 1e9), (muster.Device("cpu"), 3.0, 139)], fixed_bytes=100, item_bytes=10)
    assert list(plan.items()) == [("cpu", [range(0, 3), range(3, 6), range(6, 9)]), ("slow", [range(9, 12)])]
    assert muster.plan_batch(0, []) == {}
    assert muster.plan_batch(1, []) is None
    assert muster.plan_batch(1, [("a", 1, 10**400)], item_bytes=0) is None
    assert muster.plan_batch(5, [("a", 1, 2**53 + 1)], fixed_bytes=2**53) == {"a": [range(i, i + 1) for i in range(5)]}
    assert muster.plan_batch(7, "cpu") == {"cpu": [range(7)]}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: muster.plan_batch(-1, []), ValueError, "-1 items"),
        (lambda: muster.plan_batch(1, [("a", 1)]), TypeError, "key, rate, budget_bytes"),
        (lambda: muster.plan_batch(1, [("a", "fast", 1)]), TypeError, "a rate must be a number"),
        (lambda: muster.plan_batch(1, [("a", 1, -1)]), ValueError, "budget_bytes"),
        (lambda: muster.best_device(float("nan"), 0), ValueError, "flops"),
        (lambda: muster.best_device(1, -(10**400)), ValueError, "bytes_moved"),
        (lambda: muster.best_device(1, 0, devices="metal:0"), muster.DeviceUnavailableError, "metal"),
    ],
)
def test_nonsense_is_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()


def child(code, env):
    """What the code prints as JSON, in a process of its own."""
    result = subprocess.run(
        [sys.executable, "-c", f"import json, muster\n{code}"], env=env, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_host_alone_is_never_measured(tmp_path):
    code = """
import numpy
muster.Model("examples/digits/digits.onnx").run({"image": numpy.zeros((300, 1, 8, 8), "f")})
print(json.dumps([muster.best_device(10**400, 10**400), muster.rank_devices(), list(muster.plan_batch(5))]))"""
    assert child(code, mocks.environment(tmp_path, libraries=())) == ["cpu", ["cpu"], ["cpu"]]
    assert not (tmp_path / "calibration").exists()


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    """Two cards far quicker than any processor, behind slow links, and what the command measures of them."""
    card = {"name": "Twin", "gflops": 1e5, "link_gb_s": 0.5, "launch_us": 2000}
    env = mocks.environment(tmp_path_factory.mktemp("cards"), [card | {"memory": 2**26}] * 2)
    devices = json.loads(command("calibrate", "--json", env=env).stdout)["devices"]
    return env, {device["key"]: device for device in devices}


def test_the_command_shows_measured_figures_and_keeps_them(cards):
    env, measured = cards
    assert list(measured) == ["cpu", "cuda:0", "cuda:1"]
    assert all(device[figure] > 0 for device in measured.values() for figure in FIGURES)
    card = measured["cuda:0"]
    assert card["launch_us"] >= 2000 and card["h2d_gb_s"] <= 0.5 and card["d2h_gb_s"] <= 0.5
    assert measured["cpu"]["break_even_flops"] is None

    contexts = mocks.counts(env)["contexts_created"]
    assert child("print(json.dumps(muster.calibrate()['devices']))", env) == list(measured.values())
    assert "f32 GFLOP/s" in command("calibrate", env=env).stdout
    assert mocks.counts(env)["contexts_created"] == contexts


def test_work_goes_where_the_figures_say(cards):
    env, measured = cards
    code = """print(json.dumps({
    "rate": muster.Device("cuda:0").rate("float64"),
    "budget": muster.Device("cuda:0").budget_bytes,
    "ranking": muster.rank_devices(),
    "first": muster.fastest_device(),
    "away": muster.predict_seconds("cuda:0", 3e9, 5e6),
    "there": muster.predict_seconds("cuda:0", 3e9, 5e6, resident_on="cuda:0"),
    "back": muster.predict_seconds("cpu", 0, 5e6, resident_on="cuda:0"),
    "tiny": muster.best_device(10, 10),
    "heavy": muster.best_device(1e6, 1e12, resident_on="cuda:1"),
}))"""
    said, card = child(code, env), measured["cuda:0"]
    there = card["launch_us"] / 1e6 + 3 / card["f32_gflops"]
    assert said.pop("there") == pytest.approx(there)
    assert said.pop("away") == pytest.approx(there + 5e-3 / card["h2d_gb_s"])
    assert said.pop("back") == pytest.approx(measured["cpu"]["launch_us"] / 1e6 + 5e-3 / card["d2h_gb_s"])
    ranking = sorted(measured, key=lambda key: -measured[key]["f32_gflops"])
    expected = {"rate": card["f64_gflops"], "budget": 2**25, "ranking": ranking, "first": ranking[0]}
    assert said == expected | {"tiny": "cpu", "heavy": "cuda:1"}


def test_a_device_that_cannot_be_measured_is_named_and_the_others_are_shown(tmp_path):
    env = mocks.environment(tmp_path, [{"fail": "cuLaunchKernel:700"}])
    result = command("calibrate", "--devices", "cuda:0,cpu", "--json", env=env, status=1)
    broken, host = json.loads(result.stdout)["devices"]
    assert broken["f32_gflops"] is None and "cuda:0 could not be calibrated" in broken["error"]
    assert broken["error"] in result.stderr
    assert host["f32_gflops"] > 0 and host["error"] is None
