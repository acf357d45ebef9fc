import os
import re
import shlex
import sys
import zipfile

import pytest

MODEL = "examples/digits/digits.onnx"
PICTURE = "examples/digits/pictures/7.png"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def pkg_config(run, prefix, package):
    environment = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    return [*shlex.split(run("pkg-config", "--cflags", "--libs", package, env=environment)), f"-Wl,-rpath,{prefix}/lib"]


def test_the_installed_command_finds_its_libraries(run, prefix):
    assert "Conv" in run(prefix / "bin/muster", "inspect", MODEL)


def test_the_examples_build_through_find_package(run, prefix, tmp_path):
    run("cmake", "-G", "Ninja", "-S", "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    run("ctest", "--test-dir", tmp_path, "--no-tests=error", "--output-on-failure")


def test_the_cpp_example_builds_through_pkg_config(run, prefix, tmp_path):
    flags = pkg_config(run, prefix, "muster-image")
    run("c++", "-std=c++20", *STRICT, "examples/classify.cpp", "-o", tmp_path / "classify", *flags)
    assert run(tmp_path / "classify", MODEL, PICTURE, "examples/digits/labels.txt", "unit") == "seven\n"


def test_the_c_example_builds_through_pkg_config(run, prefix, tmp_path):
    run("cc", "-std=c99", *STRICT, "examples/conv.c", "-o", tmp_path / "conv", *pkg_config(run, prefix, "muster"))
    assert run(tmp_path / "conv") == "0 4 4 0\n0 4 4 0\n"


@pytest.fixture(scope="module")
def wheel(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    # With the same compiler name, a build folder as deep as build/dev gets its objects from ccache.
    environment = {"CXX": "c++"} | os.environ
    run(
        sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, "-Cbuild-dir=build/wheel", ".", env=environment
    )
    return next(folder.glob("*.whl"))


def test_the_wheel_is_small_and_needs_only_the_c_and_cpp_libraries(run, wheel, tmp_path):
    assert wheel.stat().st_size < 15_000_000
    zipfile.ZipFile(wheel).extractall(tmp_path)
    binaries = [*tmp_path.rglob("*.so*"), tmp_path / "muster/bin/muster"]
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", *binaries)))
    outside = {re.split(r"\.so|-x86|-aarch", name)[0] for name in needed - {path.name for path in binaries}}
    assert "libc" in outside
    assert outside <= {"libc", "libm", "libstdc++", "libgcc_s", "ld-linux"}
    assert len(list(tmp_path.glob("muster/lib/licences/*"))) == len(list(tmp_path.glob("muster/lib/*-muster-*")))


def test_pip_installs_the_module_and_the_command(run, wheel, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    run(sys.executable, "-m", "pip", "--python", tmp_path / "bin/python", "install", "--no-compile", wheel)
    script = f"""
import importlib.metadata, importlib.resources, muster
assert importlib.metadata.version("muster-runtime") == muster.__version__
assert [name[:5] for name in importlib.metadata.requires("muster-runtime") if "extra" not in name] == ["numpy"]
assert all((importlib.resources.files(muster) / name).is_file() for name in ("py.typed", "_core/__init__.pyi"))
assert "/build/" not in open("/proc/self/maps").read()
picture = muster.load_image({PICTURE!r})
import ssl
ssl.create_default_context()
print(picture.shape)
"""
    assert run(tmp_path / "bin/python", "-I", "-c", script) == "(3, 224, 224)\n"
    assert "Conv" in run(tmp_path / "bin/muster", "inspect", MODEL)
