"""`cmake --install`, and C and C++ programs on top of it."""

import re
import shlex
import shutil
import subprocess

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def pkg_config(run, prefix, package):
    flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"))
    return [*shlex.split(flags), f"-Wl,-rpath,{prefix}/lib"]


def test_the_installed_command_runs_a_model(prefix, names_a_seven):
    assert names_a_seven(prefix / "bin/muster")


def test_the_installed_library_finds_the_program_that_tries_drivers(prefix, tmp_path):
    def warnings(installed):
        return subprocess.run([installed / "bin/muster", "devices"], capture_output=True, text=True, check=True).stderr

    assert "untried" not in warnings(prefix)
    without = shutil.copytree(prefix, tmp_path / "without", symlinks=True, ignore=shutil.ignore_patterns("*-probe"))
    assert "untried" in warnings(without)


def test_the_examples_build_through_find_package(run, prefix, tmp_path):
    run("cmake", "-G", "Ninja", "-S", ".", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    results = run("ctest", "--test-dir", tmp_path, "--output-on-failure")
    assert {"classify_example", "run_model_example"} <= set(re.findall(r"(\w+) \.+ +Passed", results))


def test_a_cpp_program_runs_a_model_through_pkg_config(run, prefix, tmp_path):
    program = tmp_path / "classify"
    run("c++", "-std=c++20", *STRICT, "classify.cpp", "-o", program, *pkg_config(run, prefix, "muster-image"))
    assert run(program, "digits/digits.onnx", "digits/pictures/7.png", "digits/labels.txt", "unit") == "seven\n"


def test_c_programs_run_an_op_and_a_model_through_pkg_config(run, prefix, tmp_path):
    for name in ("conv", "run_model"):
        run("cc", "-std=c99", *STRICT, f"{name}.c", "-o", tmp_path / name, *pkg_config(run, prefix, "muster"))
    assert run(tmp_path / "conv") == "0 4 4 0\n0 4 4 0\n"
    assert run(tmp_path / "run_model", "digits/digits.onnx") == "7\n"


def test_all_missing_libraries_are_reported_at_once_with_their_packages(checkout, tmp_path):
    hidden = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY", "PACKAGE")]
    options = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", *hidden, "-DMUSTER_BUILD_PYTHON=ON"]
    options.append("-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON")
    result = subprocess.run(["cmake", "-G", "Ninja", "-S", checkout, "-B", tmp_path, *options], capture_output=True)
    assert result.returncode != 0

    (advice,) = re.findall(r"apt-get install (.*)", result.stderr.decode())
    script = (checkout / "scripts/install-packages").read_text()
    installed = re.findall(r"\S+-(?:dev|tools)\b", script.partition("    build)")[2].partition(";;")[0])
    assert sorted(advice.split()) == sorted([*installed, "python3-dev"])


def test_a_missing_compiler_is_reported_with_its_package(checkout, tmp_path):
    command = [shutil.which("cmake"), "-S", checkout, "-B", tmp_path, "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF"]
    result = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode != 0
    assert "apt-get install g++" in result.stderr
