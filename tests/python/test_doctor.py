"""Why a GPU is not used, through the command and Python."""

import os
import shutil
import sys
from pathlib import Path

import mocks
import pytest
from machines import DIGITS, Machine
from mocks import real

TOOLKIT = Path("/usr/local/cuda")


def copies(folder, source, pattern):
    folder.mkdir(parents=True)
    for file in mocks.folder(source).glob(pattern):
        shutil.copy(file, folder)
    return folder


def driver_alone(tmp_path, libraries=(), **options):
    """A machine with libcuda but none of the rest."""
    folder = copies(tmp_path / "driver", "cuda", "libcuda.so.1")
    return Machine(tmp_path, libraries=[folder, *libraries], drivers="cuda", **options)


def missing_library(tmp_path):
    machine = Machine(tmp_path, libraries=[], drivers="cuda")
    machine.plug_in("0000:01:00.0", "10DE")
    return machine


def toolkit_stub(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(real(TOOLKIT / "lib64/stubs/libcuda.so"))
    return Machine(tmp_path, libraries=[tmp_path], drivers="cuda")


def second_cublas(tmp_path):
    other = copies(tmp_path / "other", "cuda", "libcublasLt.so.13")
    return Machine(tmp_path, preload=[mocks.folder("cuda") / "libcublasLt.so.13", other / "libcublasLt.so.13"])


def missing_dependency(tmp_path):
    file = mocks.lacking_a_dependency(mocks.folder("cuda") / "libcuda.so.1", tmp_path / "driver/libcuda.so.1")
    return Machine(tmp_path, libraries=[file.parent], drivers="cuda")


def card_without_access(tmp_path):
    machine = Machine(tmp_path, MOCK_FAIL="cuInit:100")
    machine.plug_in("0000:01:00.0", "10DE")
    return machine


def mock(**variables):
    return lambda tmp_path: Machine(tmp_path, **variables)


@pytest.mark.parametrize(
    ("make", "problem", "culprit", "remedy"),
    [
        (missing_library, "library_missing", "libcuda.so.1", "install its driver"),
        (toolkit_stub, "link_only_stub", "libcuda.so", "LD_LIBRARY_PATH"),
        (mock(MOCK_FAIL="cuInit:803"), "version_mismatch", "mocks/cuda/libcuda.so.1", "Reboot"),
        (mock(MOCK_VERSION=11080), "version_mismatch", "only CUDA 11.8", "Upgrade"),
        (driver_alone, "compiler_missing", "libnvrtc", "pip install"),
        (second_cublas, "library_conflict", "other/libcublasLt.so.13", "LD_LIBRARY_PATH"),
        (missing_dependency, "driver_error", "libabsent.so.1", "ldd"),
        (mock(MOCK_FAIL="cuInit:999"), "driver_error", "cuInit", "dmesg"),
        (card_without_access, "no_devices", "finds no device", "nvidia-smi"),
        (mock(MOCK_INIT="crash"), "crashed", "mocks/cuda/libcuda.so.1", "Reinstall"),
    ],
)
def test_each_reason_fails_a_named_device_and_is_reported_by_auto(tmp_path, make, problem, culprit, remedy):
    machine = make(tmp_path)
    cuda = machine.driver()
    assert (cuda["usable"], cuda["problem"], cuda["devices"]) == (False, problem, [])
    assert culprit in cuda["reason"] and remedy in cuda["advice"]
    explanation = f"{cuda['reason']}. {cuda['advice']}"

    assert explanation in machine.command("run", *DIGITS, "--devices", "cuda:0", status=2).stderr
    assert explanation in machine.command("run", *DIGITS).stderr
    auto = machine.json("run", *DIGITS)
    assert auto["devices"] == [{"key": "cpu", "items": 1}] and explanation in "".join(auto["notes"])

    named, report, reason, count = machine.python("""
        result = failure(muster.Device, "cuda:0"), muster.doctor(), muster.cpu_only_reason(), muster.gpu_count()
    """)
    assert named.startswith("DeviceUnavailableError") and explanation in named and explanation in reason
    assert (report["drivers"][1]["problem"], report["auto"], count) == (problem, ["cpu"], 0)


def test_a_machine_without_a_gpu_is_told_why_only_when_it_asks(tmp_path):
    machine = Machine(tmp_path, libraries=[], drivers="cuda")
    assert "cuda" not in machine.command("run", *DIGITS).stderr
    assert "libcuda.so.1" in "".join(machine.json("run", *DIGITS)["notes"])
    assert "libcuda.so.1, was not found" in machine.command("doctor").stdout


def test_a_driver_that_hangs_is_named_and_the_run_goes_on(tmp_path):
    machine = Machine(tmp_path, MOCK_INIT="hang", MUSTER_PROBE_SECONDS=3)
    report = machine.json("run", *DIGITS)
    assert report["devices"] == [{"key": "cpu", "items": 1}]
    assert "libcuda.so.1: it did not start within 3 s" in "".join(report["notes"])


@pytest.mark.parametrize("subcommand", [["devices"], ["top", "--once"], ["bench", DIGITS[0]], ["calibrate"]])
def test_every_subcommand_survives_a_driver_that_crashes(tmp_path, subcommand):
    machine = Machine(tmp_path, MOCK_INIT="crash")
    assert machine.json(*subcommand)
    assert machine.counts()["init"] == 1


def test_a_bad_time_limit_is_refused(tmp_path):
    assert "'soon'" in Machine(tmp_path, MUSTER_PROBE_SECONDS="soon").command("devices", status=2).stderr


def test_a_run_on_the_cpu_alone_loads_no_vendors_library(tmp_path):
    machine = Machine(tmp_path, libraries=["cuda", "hip", "nvml"], drivers="cpu,cuda,hip,opencl", LD_DEBUG="files")
    vendors = ("libcuda", "libamdhip", "libOpenCL", "libnvidia-ml")
    assert "libamdhip" in machine.command("run", *DIGITS, "--devices", "hip:9", status=2).stderr
    loaded = machine.command("run", *DIGITS, "--devices", "cpu").stderr
    loaded += machine.python(f"""
        model = muster.Model({str(DIGITS[0])!r}, devices="cpu")
        model.run({{model.inputs[0].name: muster.tensor([[[[0.0] * 8] * 8]]).to("float32")}})
        muster.Device("cpu").status(), muster.memory_stats("cpu"), muster.trim()
        result = open("/proc/self/maps").read()
    """)
    assert "libmuster" in loaded and not [name for name in vendors if name in loaded]


def test_listing_statistics_and_a_cpu_run_create_no_context(tmp_path):
    machine = Machine(tmp_path, libraries=["cuda", "hip", "nvml"])
    for words in (["devices"], ["doctor"], ["top", "--once"], ["run", *DIGITS, "--devices", "cpu"]):
        machine.command(*words)
    contexts = machine.python("""
        muster.doctor(), muster.monitor(), muster.gpu_count(), muster.trim()
        for device in muster.devices():
            device.status(), device.metrics(), device.capabilities(), device.memory_usage(), device.budget_bytes
            device.synchronize(), muster.reset_peak_stats(device), failure(muster.memory_stats, device)
        result = [device.has_context() for device in muster.devices()]
    """)
    assert contexts == [False] * 5 and machine.counts()["contexts_created"] == 0
    assert machine.python("muster.Device('cuda:1').initialize(); result = muster.Device('cuda:1').has_context()")
    assert machine.counts()["contexts_created"] == 1


@pytest.mark.parametrize(("source", "layout"), [("cuda", "cu13/lib"), ("cuda12", "cuda_nvrtc/lib")])
def test_libraries_are_found_in_pips_layouts(tmp_path, source, layout):
    packages = tmp_path / "site-packages"
    nvrtc = copies(packages / "nvidia" / layout, source, "libnvrtc*")
    (packages / "muster/lib").mkdir(parents=True)
    own = shutil.copy(mocks.folder("cuda").parents[1] / "lib/libmuster.so", packages / "muster/lib")
    cuda = driver_alone(tmp_path, preload=[own]).driver()
    assert cuda["usable"] and str(next(nvrtc.glob("libnvrtc.so.*"))) in cuda["libraries"]
    assert "Muster's own kernels" in cuda["warnings"][0]


def test_wheels_are_found_anywhere_on_pythons_path(tmp_path):
    wheels = copies(tmp_path / "packages/nvidia/cu13/lib", "cuda", "libnvrtc*")
    machine = driver_alone(tmp_path, PYTHONPATH=f"{os.environ.get('PYTHONPATH', '')}:{tmp_path / 'packages'}")
    assert str(wheels / "libnvrtc.so.13") in machine.python("result = muster.doctor()['drivers'][1]['libraries']")


def test_the_loaders_library_wins_and_shadows_condas(tmp_path):
    conda = copies(tmp_path / "conda/lib", "cuda", "lib[nc][vu][rb]*")
    assert str(conda / "libnvrtc.so.13") in driver_alone(tmp_path, CONDA_PREFIX=conda.parent).driver()["libraries"]
    machine = Machine(tmp_path, CONDA_PREFIX=conda.parent)
    search = next(search for search in machine.driver()["searches"] if search["family"] == "libnvrtc")
    assert search["path"] == str(mocks.folder("cuda") / "libnvrtc.so.13")
    assert search["shadowed"] == [str(conda / "libnvrtc.so.13")]
    assert f"shadows {conda}/libnvrtc.so.13" in machine.command("doctor").stdout


def test_the_systems_toolkit_is_found(tmp_path):
    nvrtc = real(TOOLKIT / "lib64/libnvrtc.so.13")
    cuda = driver_alone(tmp_path, MOCK_PATHS="/sys/bus/pci").driver()
    assert cuda["usable"] and any(nvrtc.samefile(path) for path in cuda["libraries"])


def test_a_missing_optional_symbol_loses_only_its_feature(tmp_path):
    devices = Machine(tmp_path, MOCK_OMIT="cuDeviceGetPCIBusId").json("devices")["devices"]
    assert [(device["key"], device["pci_address"]) for device in devices[1:]] == [("cuda:0", None), ("cuda:1", None)]
    assert devices[1]["uuid"] and devices[1]["architecture"].startswith("sm_")


def conflicts_after_loading(machine, *paths):
    return machine.python(f"""
        before = muster.gpu_count()
        for path in {list(map(str, paths))}:
            ctypes.CDLL(path)
        result = before, muster.doctor()["conflicts"], failure(muster.Device, "cuda:0")
    """)


def test_two_links_to_one_file_are_no_conflict_but_a_copy_is(tmp_path):
    first = copies(tmp_path / "first", "cuda", "libcublasLt.so.13") / "libcublasLt.so.13"
    soft, hard, copy = (tmp_path / f"libcublasLt.so.13.{minor}" for minor in range(3))
    soft.symlink_to(first)
    os.link(first, hard)
    shutil.copy(first, copy)
    machine = Machine(tmp_path)
    assert conflicts_after_loading(machine, first, soft, hard) == [2, [], None]
    before, conflicts, refusal = conflicts_after_loading(machine, first, copy)
    assert [(each["family"], each["paths"]) for each in conflicts] == [("libcublasLt", [str(first), str(copy)])]
    assert before == 2 and str(copy) in refusal


def test_cublas_from_the_toolkit_and_from_the_wheel_conflict(tmp_path):
    toolkit = real(TOOLKIT / "lib64/libcublas.so.13")
    packages = Path(sys.prefix).parent.glob("*/lib/python*/site-packages")
    name = Path("nvidia/cu13/lib/libcublas.so.13")
    wheel = real(next((each / name for each in packages if (each / name).exists()), name))
    machine = Machine(
        tmp_path,
        libraries=[copies(tmp_path / "driver", "cuda", "libcuda.so.1")],
        drivers="cuda",
        MOCK_PATHS="/sys/bus/pci",
    )
    before, conflicts, refusal = conflicts_after_loading(machine, toolkit, wheel)
    paths = next(each["paths"] for each in conflicts if each["family"] == "libcublas")
    assert paths == sorted(str(path.resolve()) for path in (toolkit, wheel))
    assert before == 2 and str(wheel.resolve()) in refusal


@pytest.mark.parametrize("key", ["cuda:0", "hip:0", "opencl:0"])
def test_a_forked_child_is_refused_with_advice_and_keeps_the_cpu(tmp_path, key):
    family = key.split(":")[0]
    machine = Machine(tmp_path, libraries=[family] if family != "opencl" else [], drivers=family)
    *refusals, total, problems = machine.python(f"""
        import numpy, signal
        device = muster.Device({key!r})
        inherited = muster.tensor([1.0, 2.0], device=device)
        reader, writer = os.pipe()
        if os.fork() == 0:
            signal.alarm(60)
            seen = [failure(muster.Device, {key!r}), failure(inherited.numpy), failure(muster.tensor, [1.0], device)]
            del inherited
            muster.trim(device)
            seen.append((muster.tensor([1.0]) + 2).numpy().item())
            seen.append([driver["problem"] for driver in muster.doctor()["drivers"]])
            os.write(writer, json.dumps(seen).encode())
            os._exit(0)
        os.close(writer)
        result = json.loads(os.read(reader, 1 << 16))
        assert inherited.numpy().tolist() == [1, 2]
    """)
    for refusal in refusals:
        assert refusal.startswith("DeviceUnavailableError") and f"the {family} driver" in refusal and "spawn" in refusal
    assert total == 3 and problems.count("forked") == 1


def test_the_log_has_one_banner_for_each_driver(tmp_path):
    lines = Machine(tmp_path, cards=[{"name": "Tiny"}], MUSTER_LOG="info").command("doctor").stderr.splitlines()
    assert [line.removeprefix("muster info: ") for line in lines if "cuda" in line or "hip" in line] == [
        "cuda is enabled",
        "found cuda:0: Tiny",
        "hip is disabled: MUSTER_DRIVERS leaves it out",
    ]
