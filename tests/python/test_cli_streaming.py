"""Long jobs of `muster run`: data that does not fit in memory, interrupts and the progress bar."""

import fcntl
import os
import pty
import re
import resource
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from cli_support import identity_model, muster, noise, save_model, unit, value
from onnx import helper

pytestmark = pytest.mark.usefixtures("in_empty_folder")

LIMIT = 64 << 20


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (LIMIT, LIMIT))


@pytest.mark.parametrize(
    ("name", "save", "load"),
    [
        ("npy", np.save, np.load),
        ("npz", lambda path, x: np.savez(path, x=x), lambda path: np.load(path)["y"]),
        (
            "safetensors",
            lambda path, x: safetensors.numpy.save_file({"x": x}, path),
            lambda path: safetensors.numpy.load_file(path)["y"],
        ),
    ],
)
def test_input_and_output_may_each_be_larger_than_the_memory_allowed(name, save, load):
    x = np.arange(1100 * 2**14, dtype=np.uint32).reshape(1100, -1)
    assert x.nbytes > LIMIT
    save(f"in.{name}", x)
    words = [identity_model(["n", 2**14], "uint32"), f"in.{name}", "-o", f"out.{name}", "--devices", "cpu"]
    muster("run", *words, "--threads", 1, preexec_fn=limit_memory)
    assert np.array_equal(load(f"out.{name}"), x)
    for path in Path().glob(f"*.{name}"):
        path.unlink()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_of_any_order_are_read_in_step(save):
    x = np.arange(11 * 6, dtype=np.float32).reshape(11, 2, 3)
    save("in.npz", x=np.array(x, dtype=">f4", order="F"), spare=x)
    muster("run", identity_model(["n", 2, 3]), "in.npz", "--batch-size", 4, "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), x, strict=True)


def test_a_column_major_array_that_is_turned_in_several_blocks_is_whole():
    x = np.arange(9_000_000).reshape(1000, 9000).T
    np.savez("x.npz", x=x)
    muster("run", identity_model(["n", 1000], "int64"), "x.npz", "--batch-size", 700, "--devices", "cpu", "-o", "y.npy")
    assert np.array_equal(np.load("y.npy"), x)


def test_running_out_of_memory_says_why_the_rows_ran_whole():
    np.save("x.npy", np.zeros((5000, 1), np.float32))
    nodes = [helper.make_node("Transpose", "x", "t"), helper.make_node("MatMul", "xt", "y", name="pairs")]
    words = [save_model(nodes, [value("x", ["n", 1])], [value("y")]), "x.npy", "--devices", "cpu", "--threads", 1]
    result = muster("run", *words, status=1, preexec_fn=limit_memory)
    assert "memory" in result.stderr and "ran all 5000 rows at once: MatMul 'pairs' mixes" in result.stderr


def test_damage_that_shows_only_at_the_end_of_the_input_leaves_no_output():
    np.savez("in.npz", x=np.frombuffer(b"abcdefgh" * 9 + b"the last", np.uint8).reshape(10, 8))
    Path("in.npz").write_bytes(Path("in.npz").read_bytes().replace(b"the last", b"the lost"))
    result = muster("run", identity_model(["n", 8], "uint8"), "in.npz", "--batch-size", 2, "-o", "y.npy", status=2)
    assert "'in.npz' array 'x' is damaged" in result.stderr
    assert not Path("y.npy").exists()


def test_a_disk_that_fills_during_the_run_is_a_failure_to_write():
    np.save("x.npy", np.zeros((3, 1 << 20), np.uint8))
    words = [identity_model(["n", 1 << 20], "uint8"), "x.npy", "--batch-size", 1, "-o", "y.npy"]
    result = muster("run", *words, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    assert "cannot write 'y.npy': File too large" in result.stderr
    assert set(os.listdir()) == {"model.onnx", "x.npy"}


def stalling_job(count, *words, **options):
    """Starts a job whose image number `count` is a pipe. Returns when the job is waiting for that image."""
    noise(256, 256).save("image.png")
    os.mkfifo("pipe.png")
    paths = ["image.png"] * count + ["pipe.png"] + ["image.png"] * 9
    command = [os.environ["MUSTER_COMMAND"], "run", identity_model(["n", 3, 256, 256]), *paths, "--preprocess", "unit"]
    job = subprocess.Popen([*command, "--batch-size", "1", "--devices", "cpu", "--threads", "1", *words], **options)
    deadline = time.monotonic() + 120
    while job.poll() is None and time.monotonic() < deadline:
        try:
            pipe = os.open("pipe.png", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:  # nobody reads it yet
            time.sleep(0.01)
        else:
            os.set_blocking(pipe, True)
            return job, open(pipe, "wb")
    job.kill()
    pytest.fail("the job never came to the pipe")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_the_old_output_and_nothing_else(number):
    Path("out.npz").write_text("old")
    job, pipe = stalling_job(6, "-o", "out.npz", "--trace", "trace.json")
    with pipe:
        job.send_signal(number)
        assert job.wait(120) == -number
    assert Path("out.npz").read_text() == "old"
    assert set(os.listdir()) == {"model.onnx", "out.npz", "image.png", "pipe.png"}


def bytes_written(job):
    return int(re.search(r"wchar: (\d+)", Path(f"/proc/{job.pid}/io").read_text())[1])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_the_output_is_written_leaves_all_of_it_or_nothing(number):
    x = np.ones((40, 1 << 20), np.uint8)
    np.save("x.npy", x)
    os.mkdir("out")
    words = ["run", identity_model(["n", 1 << 20], "uint8"), "x.npy", "--devices", "cpu", "-o", "out/y.npz"]
    job = subprocess.Popen([os.environ["MUSTER_COMMAND"], *words])
    while job.poll() is None and bytes_written(job) < 1.1 * x.nbytes:  # once to collect it, then into the file
        time.sleep(0.001)
    job.send_signal(number)
    assert job.wait(120) in (0, -number)
    if Path("out/y.npz").exists():
        assert np.array_equal(np.load("out/y.npz")["y"], x)
    if number == signal.SIGKILL:  # the file system may have no nameless files
        muster(*words)
    assert os.listdir("out") in ([], ["y.npz"])


@pytest.mark.parametrize("columns", [100, 30])
def test_a_terminal_shows_progress_and_rates_and_is_wiped(columns):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    job, pipe = stalling_job(2, "-o", "y.npy", stderr=terminal, env=os.environ | {"TERM": "xterm"})
    with pipe:
        time.sleep(0.4)  # only a run that has lasted shows its progress
        pipe.write(Path("image.png").read_bytes())
    assert job.wait(120) == 0
    os.close(terminal)
    with open(screen, "rb", buffering=0) as reader:
        shown = b""
        while b"wrote" not in shown:
            shown += reader.read(4096)
    _, *bars, rest = shown.decode().split("\r\x1b[K")
    pattern = r"\[#*\.*\] +\d+% +\d+/12  \d+:\d\d left  cpu [\d.]+k?/s" if columns == 100 else r" *\d+% +\d+/12 .*"
    assert bars and all(re.fullmatch(pattern, bar) and len(bar) < columns for bar in bars), bars
    assert rest.startswith("muster: ")
    np.testing.assert_allclose(np.load("y.npy"), [unit(noise(256, 256))] * 12, rtol=1e-6)
