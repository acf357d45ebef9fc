"""`pip install git+file://...`, and the wheel that pip builds on the way. They share one build."""

import re
import shutil
import sys
import zipfile

import pytest

USE = """
import importlib.metadata, importlib.resources, os, sys, muster
assert muster.__file__.startswith(sys.prefix)
assert importlib.metadata.version("muster-runtime") == muster.__version__
assert [name[:5] for name in importlib.metadata.requires("muster-runtime") if "extra" not in name] == ["numpy"]
assert all((importlib.resources.files(muster) / name).is_file() for name in ("py.typed", "_core/__init__.pyi"))
assert os.access(importlib.resources.files(muster) / "lib/muster-probe", os.X_OK)
assert "/build/" not in open("/proc/self/maps").read()

image = muster.load_image("digits/pictures/7.png", "unit").numpy()[:1]
print(muster.Model("digits/digits.onnx").run({"image": image})["logits"].argmax())

import ssl  # the wheel's libcrypto must not stand in for the system's
ssl.create_default_context()
"""


def install(run, environment, *arguments):
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    # With the same compiler name, a build folder as deep as build/dev gets its objects from ccache.
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    run(*pip, "install", "--no-compile", "-Cbuild-dir=build/wheel", *arguments, CXX="c++")


@pytest.fixture(scope="module")
def from_git(run, checkout, tmp_path_factory):
    """A folder with an environment `venv` and pip's `cache`. The repository is the working tree as it stands."""
    folder = tmp_path_factory.mktemp("from_git")
    source = folder / "source"
    for name in run("git", "-C", checkout, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (checkout / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(checkout / name, source / name)
    git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "All of it")

    # pip keeps the wheel of a URL that names its commit.
    url = f"git+{source.as_uri()}@{run(*git, 'rev-parse', 'HEAD').strip()}"
    install(run, folder / "venv", "--cache-dir", folder / "cache", url)
    shutil.rmtree(source)
    return folder


@pytest.fixture(scope="module")
def wheel(from_git):
    (path,) = (from_git / "cache").rglob("muster_runtime-*.whl")
    return path


def test_pip_installs_the_module_and_the_command_from_git(run, from_git, names_a_seven):
    assert run(from_git / "venv/bin/python", "-I", "-c", USE) == "7\n"
    assert names_a_seven(from_git / "venv/bin/muster")


def test_the_wheel_installs_the_module_and_the_command(run, wheel, tmp_path, names_a_seven):
    install(run, tmp_path, wheel)
    assert run(tmp_path / "bin/python", "-I", "-c", USE) == "7\n"
    assert names_a_seven(tmp_path / "bin/muster")


def test_the_wheel_is_small_and_needs_only_the_c_and_cpp_libraries(run, wheel, tmp_path):
    assert wheel.stat().st_size < 15_000_000
    zipfile.ZipFile(wheel).extractall(tmp_path)
    binaries = [*tmp_path.rglob("*.so*"), tmp_path / "muster/bin/muster", tmp_path / "muster/lib/muster-probe"]
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", *binaries)))
    outside = {re.split(r"\.so|-x86|-aarch", name)[0] for name in needed - {path.name for path in binaries}}
    assert "libc" in outside
    assert outside <= {"libc", "libm", "libstdc++", "libgcc_s", "ld-linux"}
    licences = {path.stem for path in tmp_path.glob("muster/lib/licences/*")}
    linked_in = {"glslang-dev", "spirv-tools", "libstb-dev"}
    assert linked_in <= licences
    assert len(licences - linked_in) == len(list(tmp_path.glob("muster/lib/*-muster-*")))
