"""What `make dist` built, on a root file system that has only an old glibc. `make test-dist` runs this."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "scripts/dist"), str(ROOT / "tests/python")]

os.environ.pop("PYTHONPATH", None)  # the build tree serves only to make the decoder

import decoders  # noqa: E402
from toolchain import GLIBC, Toolchain, python, run  # noqa: E402

CLASSIFY = "run digits/digits.onnx digits/pictures/7.png --preprocess unit --top 1 --labels digits/labels.txt"
DROP_IN = """
import muster, numpy, onnxruntime
image = muster.load_image("digits/pictures/7.png", "unit").numpy()[None, :1]
print(numpy.argmax(onnxruntime.InferenceSession("digits/digits.onnx").run(None, {"image": image})[0]))
try:
    muster.load_image(b"no image")
except muster.InvalidFileError:
    print("refused")
"""


@pytest.fixture(scope="module")
def toolchain():
    return Toolchain()


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("dist") / "work")
    (folder / "app.py").write_text(DROP_IN)
    (folder / "decoder").mkdir()
    decoders.add_tokenizer(decoders.export("optimum", folder / "decoder"))
    return folder


@pytest.fixture(scope="module")
def prefix(work):
    (archive,) = (ROOT / "dist").glob("*.tar.xz")
    run("tar", "-xf", archive, "-C", work)
    return work / archive.name.removesuffix(".tar.xz")


@pytest.fixture(scope="module")
def on_old_system(toolchain, work):
    """Runs a command where there is nothing but glibc, the working folder and the folder `beside`."""
    root = work.parent / "root"
    (root / "lib64").mkdir(parents=True)
    for library in (toolchain.sysroot / "lib64").glob("*.so*"):
        if library.is_file() and re.match(r"(ld-linux.*|lib(c|m|dl|rt|pthread|util))\.so\.\d$", library.name):
            shutil.copy(library, root / "lib64")
    (root / "tmp").mkdir()

    def run_there(*command, beside=work):
        binds = "".join(f'mkdir -p ".{path}" && mount --rbind "{path}" ".{path}" && ' for path in ("/proc", "/dev", work, beside))
        enter = f'{binds} exec env -i HOME="{work}" LD_LIBRARY_PATH="{beside}/lib" "$(command -v unshare)" --root=. --wd="{work}" "$@"'
        result = subprocess.run(["unshare", "-rm", "sh", "-c", enter, "sh", *command], cwd=root, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert f"version {GLIBC}" in run_there("/lib64/libc.so.6")
    return run_there


def flags(prefix, package):
    environment = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    return [*run("pkg-config", "--cflags", "--libs", package, env=environment).split(), f"-Wl,-rpath,{prefix}/lib"]


def test_the_command_runs_the_demo_and_passes_its_selftest(prefix, on_old_system):
    assert on_old_system(prefix / "bin/muster", *CLASSIFY.split()).endswith("%  seven\n")
    on_old_system(prefix / "bin/muster", "selftest", "--quick")


def test_a_c_program_runs_on_the_shared_library(toolchain, work, prefix, on_old_system):
    run(toolchain.cc, "run_model.c", "-o", "shared", *flags(prefix, "muster"), f"-Wl,-rpath-link,{prefix}/lib/muster", cwd=work)
    assert on_old_system("./shared", "digits/digits.onnx") == "7\n"


def test_c_and_cpp_programs_run_on_the_static_library(toolchain, work, prefix, on_old_system):
    run(toolchain.cc, "run_model.c", "-o", "static", "-static-libgcc", *flags(prefix, "muster-static"), cwd=work)
    assert on_old_system("./static", "digits/digits.onnx") == "7\n"
    options = ["-std=c++20", "-static-libstdc++", "-static-libgcc", *flags(prefix, "muster-static")]
    run(toolchain.cxx, "classify.cpp", "-o", "classify", *options, cwd=work)
    assert on_old_system("./classify", "digits/digits.onnx", "digits/pictures/7.png", "digits/labels.txt", "unit") == "seven\n"


@pytest.mark.parametrize("target", ["muster::image", "muster::static"])
def test_errors_reach_a_program_that_this_machines_compiler_built(prefix, tmp_path, target):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(user CXX)\nfind_package(muster REQUIRED)\n"
        f"add_executable(user user.cpp)\ntarget_link_libraries(user PRIVATE {target})\n"
    )
    (tmp_path / "user.cpp").write_text(
        "#include <iostream>\n#include <muster/image.hpp>\n#include <muster/muster.hpp>\nint main() {\n"
        'try { muster::load_image("absent.png"); } catch (const muster::Error& error) { std::cout << error.what(); }\n'
        'try { muster::Model("absent.onnx"); } catch (const std::exception& error) { std::cout << error.what(); }\n}\n'
    )
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert re.fullmatch(".*absent.png.*absent.onnx.*", run(tmp_path / "user"))


def test_the_archive_drives_this_machines_gpu_drivers(work, prefix):
    words = CLASSIFY.replace("run", "verify").split()[:5]
    assert run(prefix / "bin/muster", *words, "--devices", "opencl:0,vulkan:0", cwd=work).count("agrees") == 2


def test_the_archive_holds_no_path_of_the_build_and_shows_only_musters_names(prefix):
    binaries = [prefix / "bin/muster", prefix / "lib/muster-probe", *prefix.glob("lib/*.so")]
    paths = ":".join(re.findall(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "--dynamic", *binaries))).split(":")
    assert paths and all(path.startswith("$ORIGIN") for path in paths)
    symbols = run("nm", "--defined-only", "--extern-only", "--just-symbols", prefix / "lib/libmuster.a").split()
    assert "muster_model_run" in symbols
    assert [name for name in symbols if "muster" not in name and not name.endswith(":")] == []
    assert {"libexif.txt", "tiff.txt", "glslang.txt"} <= {path.name for path in prefix.glob("share/doc/muster/notices/*")}


def test_bash_completes_subcommands_and_options(prefix):
    def completed(*words):
        script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _muster; echo "${COMPREPLY[@]}"'
        completion = prefix / "share/bash-completion/completions/muster"
        return run("bash", "-c", script, "bash", completion, prefix / "bin/muster", *words).split()

    assert completed("ver") == ["verify"]
    assert completed("run", "model.onnx", "--pre") == ["--preprocess", "--precision"]


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.13", "plain"])
def test_a_wheel_runs_a_model_the_drop_in_and_generate(version, work, tmp_path, on_old_system):
    """Conda's Pythons run on the old system, and bring the C++ library that NumPy needs."""
    base = Path("/usr/bin/python3") if version == "plain" else python(version)
    run(base, "-m", "venv", environment := work / f"python-{version}")
    pip = [environment / "bin/python", "-m", "pip", "install", "--only-binary=:all:"]
    run(*pip, "--no-index", "--no-deps", "--find-links", ROOT / "dist", "muster-runtime")
    run(*pip, "muster-runtime[text]")

    def use(*command):
        return run(*command, cwd=work) if version == "plain" else on_old_system(*command, beside=base.parents[1])

    interpreter = environment / "bin/python"
    assert use(interpreter, "-m", "muster.onnxruntime", "app.py") == "7\nrefused\n"
    assert use(interpreter, "-m", "muster", *CLASSIFY.split()).endswith("%  seven\n")
    assert use(interpreter, "-m", "muster", "generate", "decoder", "Hello", "--max-new-tokens", "4", "--json").count("tokens") > 0
