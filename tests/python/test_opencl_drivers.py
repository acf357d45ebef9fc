"""OpenCL drivers that crash, hang or cannot be loaded, alone and beside PoCL."""

import shutil
import subprocess
from pathlib import Path

import mocks
import pytest
from machines import DIGITS, Machine

RUN_MODEL = f"""
model = muster.Model({str(DIGITS[0])!r})
model.run({{"image": [[[0.0] * 8] * 8]}})
"""
ADD = "(muster.tensor([1.0], 'opencl:0') + 2).tolist()"


def machine_with(folder, *names, pocl=True, **variables):
    """Each name is of a copy of the mock driver, and says how that goes wrong."""
    vendors = folder / "vendors"
    vendors.mkdir()
    if pocl:
        shutil.copy("/etc/OpenCL/vendors/pocl.icd", vendors)
    for name in names:
        copy = mocks.lacking_a_dependency if name == "incomplete" else shutil.copy
        library = copy(mocks.folder("opencl") / "libmock-icd.so", folder / f"{name}.so")
        (vendors / f"mock-{name}.icd").write_text(f"{library}\n")
    variables = {"OCL_ICD_VENDORS": vendors, "POCL_DEVICES": "pthread"} | variables
    return Machine(folder, libraries=[], drivers="opencl", **variables)


FAILURES = [
    ("crash-in-load", "crashed", "Segmentation fault"),
    ("crash-in-platforms", "crashed", "Segmentation fault"),
    ("exit-in-devices", "crashed", "exit status 3"),
    ("crash-in-description", "crashed", "Segmentation fault"),
    ("incomplete", "driver_error", "is installed but cannot be loaded: libabsent.so.1"),
]


@pytest.mark.parametrize(("name", "problem", "words"), [*FAILURES, ("hang-in-load", "timed_out", "within 2 s")])
def test_a_bad_driver_alone_is_named_and_a_default_model_runs(tmp_path, name, problem, words):
    machine = machine_with(tmp_path, name, pocl=False, MUSTER_PROBE_SECONDS=2 if problem == "timed_out" else "")
    report, opencl = machine.python(RUN_MODEL + "result = model.report, muster.doctor()['drivers'][-2]")
    assert opencl["problem"] == problem and f"{name}.so" in opencl["reason"] and words in opencl["reason"]
    assert report["devices"] == [{"key": "cpu", "items": 1}] and opencl["reason"] in "".join(report["notes"])


@pytest.mark.parametrize(("name", "_", "words"), FAILURES)
def test_the_good_driver_beside_a_bad_one_works(tmp_path, name, _, words):
    machine = machine_with(tmp_path, name)
    total, (warning,) = machine.python(RUN_MODEL + f"result = {ADD}, muster.doctor()['drivers'][-2]['warnings']")
    assert total == [3] and f"{name}.so" in warning and words in warning


def test_the_command_keeps_the_good_drivers_under_their_usual_numbers(tmp_path):
    def names(*drivers, **variables):
        (folder := tmp_path / str(len(drivers))).mkdir()
        devices = machine_with(folder, *drivers, **variables).json("devices")["devices"]
        return {device["key"]: device["name"] for device in devices}

    usual = names("working")
    assert list(usual) == ["cpu", "opencl:0", "opencl:1"] and usual["opencl:0"] == "Mock"
    assert names("working", "crash-in-devices", "hang-in-platforms", MUSTER_PROBE_SECONDS=5) == usual


def test_a_c_program_survives(tmp_path):
    machine = machine_with(tmp_path, "crash-in-platforms")
    library = Path(mocks.folder("opencl").parents[1], "lib/libmuster.so")
    assert machine.python(f"""
        count = ctypes.c_int()
        result = ctypes.CDLL({str(library)!r}).muster_device_count(ctypes.byref(count)), count.value
    """) == [0, 2]


def test_a_card_whose_driver_crashes_at_first_use_is_lost_and_the_rest_goes_on(tmp_path):
    machine = machine_with(tmp_path, "crash-in-context")
    listed, refusal, left = machine.python(f"""
        import numpy
        listed, model = muster.gpu_count(), muster.Model({str(DIGITS[0])!r})
        model.run({{"image": numpy.zeros((20_000, 1, 8, 8), "float32")}})
        result = listed, failure(muster.tensor, [1.0], "opencl:0"), muster.gpu_count()
    """)
    assert (listed, left) == (1, 0)
    assert refusal.startswith("DeviceLostError") and "crash-in-context.so when asked to run a kernel" in refusal


def test_the_trial_of_a_device_runs_a_kernel(tmp_path):
    environment = machine_with(tmp_path, POCL_CACHE_DIR=tmp_path / "pocl").env
    program = mocks.folder("opencl").parents[1] / "lib/muster-probe"
    subprocess.run([program, "opencl", "opencl:0"], env=environment, check=True)
    assert list((tmp_path / "pocl").rglob("trial.so"))


@pytest.mark.parametrize("variable", ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"])
@pytest.mark.parametrize("value", ["vendors", "vendors/mock-incomplete.icd", "incomplete.so"])
def test_drivers_are_looked_for_where_the_loader_looks(tmp_path, variable, value):
    machine = machine_with(tmp_path, "incomplete", pocl=False, **{"OCL_ICD_VENDORS": "", variable: tmp_path / value})
    is_found = variable == "OCL_ICD_VENDORS" or value == "vendors"
    assert machine.driver("opencl")["problem"] == ("driver_error" if is_found else "no_devices")


def test_a_loader_that_lacks_a_dependency_is_not_called_absent(tmp_path):
    file = mocks.lacking_a_dependency(mocks.folder("opencl") / "libmock-icd.so", tmp_path / "libOpenCL.so.1")
    opencl = Machine(tmp_path, libraries=[file.parent], drivers="opencl").driver("opencl")
    assert opencl["problem"] == "driver_error" and "libabsent.so.1" in opencl["reason"]


def test_a_default_model_loads_no_driver_that_has_only_the_hosts_cores(tmp_path):
    mapped = machine_with(tmp_path).python(RUN_MODEL + "result = open('/proc/self/maps').read()")
    assert "libmuster" in mapped and "libOpenCL" not in mapped
