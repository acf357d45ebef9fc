"""How a process with a pool ends and forks. Work that is queued here would take hours, or never end."""

import signal
import subprocess
import sys
import sysconfig

import pytest

import muster

BUSY = """
import os, sys, threading, time, muster
pool = muster.DevicePool(["cpu", muster.ExternalDevice("npu:0", trim=int)], workers={"cpu": 2}, trim_every=1)
for _ in range(2000):
    last = pool.submit("npu", time.sleep, 0.02)
    pool.submit_serial("cpu", time.sleep, 5)
"""


def python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, timeout=120)


ENDINGS = {
    "returning": ("", 0, "unfinished tasks"),
    "dropping the pool": ("del pool", 0, "unfinished tasks"),
    "sys.exit": ("with pool: sys.exit(3)", 3, "unfinished tasks"),
    "an uncaught exception": ("1 / 0", 1, "ZeroDivisionError"),
    "a shutdown inside a task": ("pool.submit('cpu', pool.shutdown)", 0, "unfinished tasks"),
    "a task that computes for ever": ("def spin():\n  while 1: time.sleep(0.0001)\npool.submit('cpu', spin)", 0, ""),
    "a lock that is never released": ("pool.lock('npu').acquire()", 0, "unfinished tasks"),
}


def start(script):
    # A shell that starts the tests in the background has them ignore Ctrl-C.
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{script}"
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_the_process_ends_cleanly_with_work_left():
    # Side by side, as each spends its grace period asleep.
    processes = {name: start(BUSY + ending) for name, (ending, _, _) in ENDINGS.items()}
    try:
        for name, (_, status, words) in ENDINGS.items():
            errors = processes[name].communicate(timeout=120)[1]
            assert processes[name].returncode == status and words in errors, (name, errors)
            assert "Fatal" not in errors and "Exception ignored" not in errors, (name, errors)
    finally:
        for process in processes.values():
            process.kill()


def test_a_little_work_is_finished_at_exit_in_silence():
    result = python("import muster; muster.DevicePool('cpu').submit('cpu', print, 'saved')")
    assert (result.returncode, result.stdout, result.stderr) == (0, "saved\n", "")


@pytest.mark.parametrize(
    "call",
    [
        "pool.submit('cpu', int).result()",
        "pool.call('cpu', int)",
        "pool.wait()",
        "pool.lock().acquire()",
        "pool.map(99, max)",
        "pool.shutdown()",
    ],
)
def test_ctrl_c_ends_a_blocking_call_and_the_process(call):
    # The signal is sent by a thread that gets the interpreter lock only when the call gives it up.
    process = start(f"""
import os, sys, threading, muster._pool_threads
muster._pool_threads.JOIN_SECONDS = 0.1
pool, started, calling = muster.DevicePool("cpu"), threading.Event(), threading.Event()
pool.submit("cpu", lambda: started.set() or threading.Event().wait())
started.wait()
threading.Thread(target=lambda: calling.wait() and os.kill(os.getpid(), signal.SIGINT)).start()
sys.setswitchinterval(10)
with pool:
    calling.set()
    {call}
""")
    try:
        errors = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert process.returncode == -signal.SIGINT and errors.endswith("KeyboardInterrupt\n"), errors


def test_a_child_forked_from_a_busy_process_computes_and_exits():
    result = python("""
import os, signal, sys, threading, warnings, numpy, muster
warnings.simplefilter("ignore", DeprecationWarning)
x = muster.tensor(numpy.ones((96, 96), numpy.float32))
pool, stop = muster.DevicePool("cpu", workers={"cpu": 2}), threading.Event()
def compute():
    for size in range(10**9):
        if stop.wait(0.0001): return
        (x @ x) + muster.tensor(numpy.ones((1 + size % 9, 1, 1), numpy.float32))
busy = [pool.submit("cpu", compute) for _ in range(2)]
for _ in range(5):
    if (child := os.fork()) == 0:
        signal.alarm(100)
        assert (x @ x).numpy()[0, 0] == 96
        for call in (lambda: pool.submit("cpu", int), busy[0].result, pool.wait):
            try: call(); sys.exit("it did not refuse")
            except muster.InvalidStateError: pass
        pool.shutdown()
        sys.exit(muster.DevicePool("cpu").call("cpu", int))
    assert os.waitpid(child, 0)[1] == 0
stop.set()
print([future.result() for future in busy])
""")
    assert (result.returncode, result.stdout, result.stderr) == (0, "[None, None]\n", "")


def test_pinned_workers_share_one_compute_pool_that_spans_the_process():
    result = python("""
import os, pathlib, numpy, muster
ones = numpy.ones((256, 256), numpy.float32)
with muster.DevicePool([muster.ExternalDevice("npu:0"), muster.ExternalDevice("cpu")], workers={"cpu": 4},
                       pin_accelerator_workers=True) as pool:
    pool.call("npu", muster.ops.matmul, ones, ones)
    for future in [pool.submit("cpu", muster.ops.matmul, ones, ones) for _ in range(8)]: future.result()
tasks = [comm.parent for comm in pathlib.Path("/proc/self/task").glob("*/comm") if "muster-cpu" in comm.read_text()]
assert all(os.sched_getaffinity(int(task.name)) == os.sched_getaffinity(0) for task in tasks)
print(len(tasks) + 1)
""")
    assert (result.stdout, result.stderr) == (f"{muster.Device('cpu').compute_units}\n", "")


def test_a_pool_of_the_cpu_and_external_devices_loads_no_vendor_library_or_torch_and_is_quiet():
    result = python("""
import re, sys, muster
with muster.DevicePool(["cpu", muster.ExternalDevice("cuda:0")]) as pool:
    pool.call("cuda", int), pool.call("cpu", int), pool.trim()
print(re.findall("libOpenCL|libcuda|libamdhip|libnvidia", open("/proc/self/maps").read()), "torch" in sys.modules)
""")
    assert (result.stdout, result.stderr) == ("[] False\n", "")


def test_the_log_names_threads_and_sweeps_when_asked(monkeypatch):
    monkeypatch.setenv("MUSTER_LOG", "debug")
    errors = python("import muster\nwith muster.DevicePool(muster.ExternalDevice('npu:0')) as pool: pool.trim()").stderr
    assert all(words in errors for words in ("thread npu:0#0", "thread muster-janitor", "sweep 1 at", "until trim"))


def test_the_interpreter_lock_is_left_as_it_was():
    result = python("import sys, muster; print(getattr(sys, '_is_gil_enabled', lambda: True)())")
    assert (result.stdout, result.stderr) == (f"{not sysconfig.get_config_var('Py_GIL_DISABLED')}\n", "")
