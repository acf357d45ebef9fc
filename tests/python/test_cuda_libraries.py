"""Which libraries the CUDA and HIP drivers load, and what they say when they cannot work, in made-up machines."""

import os
import platform
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import mocks
import pytest
from mocks import real

TOOLKIT = Path("/usr/local/cuda/lib64")
MULTIARCH = f"usr/lib/{platform.machine()}-linux-gnu"
PIP_13 = "site-packages/nvidia/cu13/lib"


class Machine:
    """A folder that stands for a whole machine. The system's loader sees only `loader` and no real vendor's library."""

    def __init__(self, root):
        self.root = root
        self.loader = root / "loader"
        for folder in (self.loader, root / "site-packages/muster/lib"):
            folder.mkdir(parents=True)

    def put(self, folder, *families, major=13):
        """Copies mocks, under their versioned names only. With no families, a whole stack."""
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        sources = [mocks.folder(name) for name in ("cuda" if major == 13 else "cuda12", "hip")]
        for family in families or ("nvrtc", "nvrtc-builtins", "cublas", "cublasLt"):
            (file,) = (file for source in sources for file in source.glob(f"lib{family}.so.*"))
            shutil.copy(file, self.root / folder)
        return self.root / folder

    def probe(self, *steps, driver="cuda", cards=({},), **variables):
        hiding = {
            "LD_PRELOAD": mocks.folder("system_files") / "libsystem_files.so",
            "MOCK_ROOT": self.root / "nothing",
            "MOCK_PATHS": "/usr/local/cuda",
        }
        self.env = mocks.environment(self.root / "cache", cards, [self.loader], **hiding | variables)
        self.env["LD_LIBRARY_PATH"] = str(self.loader)
        program = Path(os.environ["MUSTER_COMMAND"]).with_name("cuda_probe")
        command = [program, driver, self.root, *(steps or ["list"])]
        result = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr
        found = defaultdict(list, stderr=[result.stderr])
        for line in result.stdout.splitlines():
            name, _, value = line.partition("\t")
            found[name].append(value)
        return found

    def mapped(self, found):
        """The machine's files that the probe had loaded at its end."""
        return {str(Path(path).relative_to(self.root)) for path in found["mapped"] if path.startswith(str(self.root))}


@pytest.fixture
def bare(tmp_path):
    return Machine(tmp_path.resolve() / "a machine")


@pytest.fixture
def machine(bare):
    bare.put("loader", "cuda")
    return bare


def expect(found, problem, reason, advice):
    assert found["problem"] == [problem], found["reason"]
    assert str(reason) in found["reason"][0]
    assert str(advice) in found["advice"][0]


def test_a_missing_driver_library_is_reported_with_the_names_that_were_tried(bare):
    found = bare.probe()
    expect(found, "library_missing", "libcuda.so.1", "install its driver")
    assert [attempt.split(":")[0] for attempt in found["libcuda tried"]] == ["libcuda.so.1", "libcuda.so"]
    expect(bare.probe(driver="hip"), "library_missing", "libamdhip64", "ROCm")


@pytest.mark.parametrize("folder", ["loader", "usr/lib64"])
@pytest.mark.parametrize(
    ("driver", "family", "problem"),
    [
        ("cuda", "cuda", "driver_error"),
        ("cuda", "nvrtc", "compiler_missing"),
        ("hip", "amdhip64", "driver_error"),
        ("hip", "hiprtc", "compiler_missing"),
    ],
)
def test_a_library_that_lacks_a_dependency_is_not_called_absent(bare, folder, driver, family, problem):
    (file,) = bare.put(folder, "cuda", "nvrtc", "amdhip64", "hiprtc").glob(f"lib{family}.so.*")
    mocks.lacking_a_dependency(file.rename(bare.root / "whole"), file)
    found = bare.probe(driver=driver)
    expect(found, problem, f"{file.name} is installed but cannot be loaded: libabsent.so.1", "nstall")


def test_the_toolkits_real_stub_is_recognised_and_its_folder_named(bare):
    (bare.loader / "libcuda.so.1").symlink_to(real(TOOLKIT / "stubs/libcuda.so"))
    expect(bare.probe(), "link_only_stub", bare.loader / "libcuda.so.1", f"Take {bare.loader} out of LD_LIBRARY_PATH")


def test_stubs_folders_are_not_searched(bare):
    bare.put("usr/local/cuda/lib64/stubs", "cuda")
    assert bare.probe()["problem"] == ["library_missing"]


@pytest.mark.parametrize(
    ("variables", "problem", "reason", "advice"),
    [
        ({"MOCK_FAIL": "cuInit:803"}, "version_mismatch", "kernel module", "Reboot"),
        ({"MOCK_FAIL": "cuInit:804"}, "version_mismatch", "forward-compatibility", "cuda-compat"),
        ({"MOCK_VERSION": 11080}, "version_mismatch", "only CUDA 11.8", "525"),
        ({"MOCK_OMIT": "cuMemAlloc_v2"}, "version_mismatch", "lacks cuMemAlloc_v2", "Upgrade"),
        ({"MOCK_FAIL": "cuInit:999"}, "driver_error", "error 999", "nvidia_uvm"),
        ({"MOCK_FAIL": "cuInit:802"}, "driver_error", "not ready", "fabricmanager"),
        ({"MOCK_DEVICES": ""}, "no_devices", "finds no device", "nvidia-smi"),
        ({"CUDA_VISIBLE_DEVICES": "7"}, "no_devices", "CUDA_VISIBLE_DEVICES is '7'", "Unset"),
        ({"CUDA_VISIBLE_DEVICES": "0,0"}, "no_devices", "CUDA_VISIBLE_DEVICES is '0,0'", "once"),
    ],
)
def test_each_failure_of_the_driver_has_its_own_reason_and_advice(machine, variables, problem, reason, advice):
    found = machine.probe(**variables)
    expect(found, problem, reason, advice)
    assert str(machine.loader / "libcuda.so.1") in found["reason"][0]
    assert found["device"] == []


def test_a_missing_compiler_names_the_wheel_that_suits_the_driver(machine):
    expect(machine.probe(), "compiler_missing", "libnvrtc", "nvidia-cuda-nvrtc==13")
    expect(machine.probe(MOCK_VERSION=12040), "compiler_missing", "libnvrtc", "nvidia-cuda-nvrtc-cu12")
    machine.put(PIP_13, "nvrtc")
    expect(machine.probe(), "compiler_missing", "libnvrtc-builtins", "pip install")


def test_a_compiler_newer_than_the_driver_is_a_mismatch_until_one_that_suits_is_installed(machine):
    newer = machine.put("usr/local/cuda-13.0/lib64")
    expect(machine.probe(MOCK_VERSION=12040), "version_mismatch", newer / "libnvrtc.so.13", "nvrtc-cu12")
    older = machine.put("usr/local/cuda-12.4/lib64", major=12)
    assert machine.probe(MOCK_VERSION=12040)["libnvrtc"] == [str(older / "libnvrtc.so.12")]


@pytest.mark.parametrize(
    "folder",
    [
        PIP_13,
        "site-packages/muster/nvidia/cu13/lib",
        "site-packages/muster/lib/nvidia/cu13/lib",
        "conda/lib",
        "usr/local/cuda/lib64",
        "usr/local/cuda-13.0/lib",
        MULTIARCH,
        "usr/lib64",
        "usr/lib/wsl/lib",
    ],
)
def test_a_stack_with_only_versioned_names_works_in_each_layout(machine, folder):
    machine.put(folder)
    found = machine.probe("list", "use")
    assert (found["problem"], found["error"], found["has_product"]) == (["none"], [], ["true"])
    assert {str(Path(path).parent) for path in machine.mapped(found)} == {"loader", folder}


def test_the_wheels_of_cuda_12_are_one_stack_in_several_folders(machine):
    machine.put("site-packages/nvidia/cuda_nvrtc/lib", "nvrtc", "nvrtc-builtins", major=12)
    blas = machine.put("site-packages/nvidia/cublas/lib", "cublas", "cublasLt", major=12)
    found = machine.probe("list", "use")
    assert (found["has_product"], found["libcublas"]) == (["true"], [str(blas / "libcublas.so.12")])


def test_the_driver_is_found_where_the_loader_does_not_look(bare):
    folder = bare.put("usr/lib/wsl/lib", "cuda")
    bare.put("loader")
    found = bare.probe("list", "use")
    assert (found["libcuda"], found["has_product"]) == ([str(folder / "libcuda.so.1")], ["true"])


def test_the_loader_comes_first_then_pip_conda_and_the_newest_toolkit(machine):
    order = ["loader", PIP_13, "conda/lib", "usr/local/cuda-13.10/lib64", "usr/local/cuda-13.9/lib64", MULTIARCH]
    files = [str(machine.put(folder) / "libnvrtc.so.13") for folder in order]
    (machine.root / "usr/local/cuda").symlink_to("cuda-13.10")
    files[3] = files[3].replace("cuda-13.10", "cuda")
    for first, file in enumerate(files):
        found = machine.probe()
        assert (found["libnvrtc"], found["libnvrtc shadowed"]) == ([file], files[first + 1 :])
        os.remove(file)


def test_the_environments_stack_comes_before_the_one_that_the_system_knows(machine):
    real(TOOLKIT / "libnvrtc.so.13")
    assert not machine.probe(MOCK_PATHS="/none")["libnvrtc"][0].startswith(str(machine.root))
    for folder in ("conda/lib", PIP_13):
        file = machine.put(folder) / "libnvrtc.so.13"
        assert machine.probe(MOCK_PATHS="/none")["libnvrtc"] == [str(file)]


def test_a_complete_stack_beats_an_earlier_part_of_one_and_they_are_never_mixed(machine):
    machine.put(PIP_13, "nvrtc", "nvrtc-builtins")
    machine.put("conda/lib", "cublas", "cublasLt")
    found = machine.probe("list", "use")
    assert (found["problem"], found["has_product"]) == (["none"], ["false"])
    assert "libcublasLt.so.13 is not installed" in found["warning"][0] and "nvidia-cublas" in found["warning"][0]

    machine.put("usr/local/cuda/lib64")
    found = machine.probe("list", "use")
    assert (found["has_product"], found["warning"]) == (["true"], [])
    assert {str(Path(path).parent) for path in machine.mapped(found)} == {"loader", "usr/local/cuda/lib64"}


def test_a_stack_that_another_package_has_begun_to_load_wins(machine):
    machine.put("loader")
    theirs = machine.put("elsewhere/nvidia/cu13/lib")
    found = machine.probe(theirs / "libcublasLt.so.13", "list", "use")
    assert (found["libnvrtc"], found["libcublas"]) == (
        [str(theirs / "libnvrtc.so.13")],
        [str(theirs / "libcublas.so.13")],
    )
    assert found["conflict"] == []


def test_a_file_that_cannot_be_loaded_is_warned_of_and_passed_over(machine):
    broken = machine.put(PIP_13) / "libnvrtc.so.13"
    broken.write_text("cut short")
    good = machine.put("conda/lib")
    found = machine.probe()
    assert found["libnvrtc"] == [str(good / "libnvrtc.so.13")]
    assert f"cannot load {broken}" in found["stderr"][0]


def test_a_bare_name_is_the_last_resort(machine):
    folder = machine.put(PIP_13)
    (folder / "libnvrtc.so.13").rename(folder / "libnvrtc.so")
    assert machine.probe()["libnvrtc"] == [str(folder / "libnvrtc.so")]
    versioned = machine.put("usr/lib64")
    assert machine.probe()["libnvrtc"] == [str(versioned / "libnvrtc.so.13")]


def test_listing_creates_no_context_and_leaves_cublas_unloaded(machine):
    machine.put("loader")
    found = machine.probe()
    assert found["libcublas"] == [str(machine.loader / "libcublas.so.13")]
    assert not [path for path in machine.mapped(found) if "cublas" in path]
    assert mocks.counts(machine.env)["init"] == 1 and mocks.counts(machine.env)["contexts_created"] == 0


@pytest.mark.parametrize("family", ["nvrtc", "cublasLt", "cublas"])
def test_another_packages_copy_of_a_library_leaves_cuda_usable_whenever_it_comes(machine, family):
    machine.put("loader")
    theirs = machine.put("another") / f"lib{family}.so.13"
    for steps in ([theirs, "list", "use"], ["list", theirs, "use"], ["list", "use", theirs, "use", "cublas"]):
        found = machine.probe(*steps)
        assert (found["problem"], found["error"], set(found["has_product"])) == (["none"], [], {"true"}), steps


def test_two_copies_of_cublas_that_others_have_loaded_disable_cuda_whenever_they_come(machine):
    first, second = (machine.put(folder) / "libcublasLt.so.13" for folder in ("loader", "another"))
    found = machine.probe(first, second, "list")
    expect(found, "library_conflict", f"{second} and {first}", "only one libcublasLt")
    assert found["device"] == []

    found = machine.probe("list", first, second, "use")
    assert found["problem"] == ["library_conflict"] and f"{second} and {first}" in found["error"][0]


def test_links_to_one_file_and_other_major_versions_are_no_conflict(machine):
    file = machine.put("loader") / "libnvrtc.so.13"
    older = machine.put("older", major=12) / "libnvrtc.so.12"
    soft, hard = (machine.put(folder, "cublasLt") / file.name for folder in ("soft", "hard"))
    soft.symlink_to(file)
    hard.hardlink_to(file)
    found = machine.probe(soft, hard, older, "list")
    assert (found["problem"], found["conflict"], found["error"]) == (["none"], [], [])
    assert str(older) in found["scan warning"][0]


def test_the_real_cublas_twice_is_a_conflict(machine):
    original = real(TOOLKIT / "libcublas.so.13")
    copy = shutil.copy(original, machine.put(PIP_13, "nvrtc", "nvrtc-builtins"))
    found = machine.probe(TOOLKIT / "libcublasLt.so.13", original, copy, "list")
    expect(found, "library_conflict", original.resolve(), "only one libcublas")
    assert copy in found["reason"][0]


def test_libraries_on_request_come_from_the_stack_in_use(machine):
    machine.put(PIP_13)
    found = machine.probe("list", "cublas", "cusolver", "cudnn")
    assert found["loaded"] == ["true"] and f"{PIP_13}/libcublas.so.13" in machine.mapped(found)
    assert "libnvJitLink.so.13 is not installed with" in found["error"][0]
    assert "'cudnn' is not a CUDA library that Muster knows" in found["error"][1]

    copies = [machine.put(folder, "cublasLt") / "libcublasLt.so.13" for folder in ("one", "another")]
    assert "2 copies of libcublasLt" in machine.probe("list", *copies, "cublas")["error"][0]


@pytest.mark.parametrize(
    ("symbol", "lost"),
    [("cublasLtMatmul", "has_product"), ("cuGraphLaunch", "has_graphs"), ("cuMemGetInfo_v2", "has_free_memory")],
)
def test_a_missing_optional_symbol_loses_only_its_feature(machine, symbol, lost):
    machine.put("loader")
    found = machine.probe("list", "use", MOCK_OMIT=f"{symbol},cuDeviceGetUuid_v2,cuThreadExchangeStreamCaptureMode")
    assert (found["problem"], found["error"]) == (["none"], [])
    assert [name for name in ("has_product", "has_graphs", "has_free_memory") if found[name] != ["true"]] == [lost]


def test_a_failing_card_leaves_a_gap_and_the_others_keep_their_numbers(machine):
    machine.put("loader")
    last = {"name": "  Big card ", "architecture": "sm_90", "memory": 80 << 30, "pci": "00000000:3B:00.0"}
    uuid = "0123abcd-4567-89ef-0123-456789abcdef"
    found = machine.probe("list", "use", cards=[{"fail": "cuDeviceTotalMem_v2:999"}, last | {"uuid": uuid}])
    assert found["device"] == [f"cuda:1|Big card|sm_90|{80 << 30}|{uuid}|0000:3b:00.0"]
    assert found["warning"][0].startswith("cuda:0 is skipped: cuDeviceTotalMem_v2 failed")
    assert found["identity"][0].count("--gpu-architecture=sm_90") == 1

    expect(machine.probe(cards=[{"fail": "cuDeviceGetName:999"}]), "driver_error", "cuDeviceGetName", "dmesg")


def test_the_compiler_is_chosen_and_aimed_to_suit_the_cards(machine):
    machine.put("loader")
    old, new = {"architecture": "sm_70"}, {"architecture": "sm_103"}
    expect(machine.probe(cards=[old]), "compiler_missing", "CUDA 12's NVRTC", "supports the card")
    found = machine.probe("list", "use", cards=[old, new])
    assert found["device"][0].startswith("cuda:1") and "compute_100" in found["identity"][0]

    machine.put("conda/lib", major=12)
    found = machine.probe("list", "use", cards=[old, new])
    assert len(found["device"]) == 2 and "NVRTC 12.0" in found["identity"][0]


@pytest.mark.parametrize("driver", ["cuda", "hip"])
def test_a_child_forked_after_initialisation_is_refused_with_advice(machine, driver):
    machine.put("loader", "nvrtc", "nvrtc-builtins", "amdhip64", "hiprtc")
    found = machine.probe("list", "fork", "use", driver=driver)
    expect(found, "forked", "before this process was forked", "spawn")
    assert "spawn" in found["error"][0]
    assert machine.probe("fork", "list", "use", driver=driver)["error"] == []


def test_a_fork_after_another_library_initialised_cuda_is_recognised(machine):
    expect(machine.probe(machine.loader / "libcuda.so.1", "fork", "list"), "forked", "forked", "spawn")


@pytest.mark.parametrize(
    "folder",
    ["conda/lib", "opt/rocm/lib", "opt/rocm-7.0.1/lib", "site-packages/_rocm_sdk_core/lib", "site-packages/torch/lib"],
)
def test_hip_is_found_in_each_layout_with_its_compiler_beside_it(bare, folder):
    bare.put(folder, "amdhip64")
    expect(bare.probe(driver="hip"), "compiler_missing", "libhiprtc", "same release")
    bare.put(folder, "hiprtc")
    found = bare.probe("list", "use", driver="hip")
    assert (found["error"], found["has_product"]) == ([], ["false"])
    assert found["device"] == ["hip:0|Mock 0|gfx90a:sramecc+:xnack-|1073741824||0000:b0:00.0"]


def test_hip_says_why_it_has_no_devices(bare):
    bare.put("loader", "amdhip64", "hiprtc")
    expect(bare.probe(driver="hip", cards=[]), "no_devices", "finds no device", "/dev/kfd")
    expect(bare.probe(driver="hip", HIP_VISIBLE_DEVICES=5), "no_devices", "HIP_VISIBLE_DEVICES is '5'", "Unset")
    expect(bare.probe(driver="hip", MOCK_FAIL="hipInit:35"), "version_mismatch", "older", "amdgpu")
    expect(bare.probe(driver="hip", MOCK_FAIL="hipInit:999"), "driver_error", "hipInit", "rocminfo")


def test_an_old_hip_is_read_by_its_own_layout_and_kept_from_cards_that_crash_its_compiler(bare):
    bare.put("loader", "amdhip64", "hiprtc")
    old = {"MOCK_HIP_VERSION": 50221153, "MOCK_OMIT": "hipGetDevicePropertiesR0600"}
    found = bare.probe(driver="hip", cards=[{"architecture": "gfx1100"}, {"architecture": "gfx1030"}], **old)
    assert [device.split("|")[2] for device in found["device"]] == ["gfx1030"]
    assert "HIP 5.2.21153 is older than this card" in found["warning"][0]
