"""How a process with a pool ends and forks."""

import signal
import subprocess
import sys
import sysconfig

import pytest

import muster

# The tasks are all still queued when the main thread ends.
QUEUED = """
import atexit, concurrent.futures, multiprocessing, os, sys, threading, time, muster
def queue_work():
    pool = muster.DevicePool(["cpu", muster.ExternalDevice("npu:0", trim=int)], trim_every=1)
    pool.submit("cpu", time.sleep, 3.5)
    for _ in range(6):
        pool.submit("cpu", os.write, 1, b"x")
        pool.submit_serial("cpu", os.write, 1, b"x")
    return pool
"""


def python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, timeout=120)


AGAIN = "pool = queue_work()\ndef again(): pool.submit('npu', again); time.sleep(0.001)\n"
FEED = "pool = queue_work()\ndef feed():\n  while True: pool.submit('npu', time.sleep, 0.002); time.sleep(0.001)\n"
SAVE = "pool.call('cpu', os.write, 1, b'y')"

# How the program ends, its status, what it has written, and words on its standard error.
ENDINGS = {
    "returning": ("pool = queue_work()", 0, "x" * 12, ""),
    "dropping the pool": ("queue_work()", 0, "x" * 12, ""),
    "sys.exit": ("with queue_work(): sys.exit(3)", 3, "x" * 12, ""),
    "a shutdown inside a task": ("pool = queue_work(); pool.submit('cpu', pool.shutdown)", 0, "x" * 12, ""),
    "a nested task": (f"pool = queue_work(); pool.submit('cpu', lambda: {SAVE})", 0, "x" * 12 + "y", ""),
    "a task for another pool": (
        "pool, other = queue_work(), muster.DevicePool('cpu')\n"
        "pool.submit('cpu', other.submit, 'cpu', lambda: time.sleep(1.5) or os.write(1, b'y'))",
        *(0, "x" * 12 + "y", ""),
    ),
    "an exit handler": (f"pool = queue_work(); atexit.register(lambda: {SAVE})", 0, "x" * 12 + "y", ""),
    "a handler that cleans up": ("queue_work(); atexit.register(os.close, 1)", 0, "x" * 12, ""),
    "beside an executor": (
        "idle = concurrent.futures.ThreadPoolExecutor(); idle.submit(int); queue_work(); atexit.register(os.close, 1)",
        *(0, "x" * 12, ""),
    ),
    "a thread that goes on": (
        f"pool = queue_work(); threading.Thread(target=lambda: threading.main_thread().join() or {SAVE}).start()",
        *(0, "x" * 12 + "y", ""),
    ),
    "a child process": ("multiprocessing.get_context('fork').Process(target=queue_work).start()", 0, "x" * 12, ""),
    "a thread that goes on in a child process": (
        "def later(): time.sleep(0.5); queue_work()\n"
        "multiprocessing.get_context('fork').Process(target=lambda: threading.Thread(target=later).start()).start()",
        *(0, "x" * 12, ""),
    ),
    "the same, with the pool imported": (
        "def later(): time.sleep(0.5); queue_work()\n"
        "def child(): muster.DevicePool; threading.Thread(target=later).start()\n"
        "multiprocessing.get_context('fork').Process(target=child).start()",
        *(0, "x" * 12, ""),
    ),
    "a first pool in an exit handler": ("atexit.register(queue_work)", 0, "x" * 12, ""),
    "an exception that was only recorded": (
        "queue_work()\ndef test():\n  try: 1 / 0\n"
        "  except Exception: sys.last_type, sys.last_value, sys.last_traceback = sys.exc_info()\ntest()",
        *(0, "x" * 12, ""),
    ),
    "a task that submits itself": (AGAIN + "again()", 0, "x" * 12, "the interpreter is exiting"),
    "a daemon that submits": (FEED + "threading.Thread(target=feed, daemon=True).start()", 0, "x" * 12, "is exiting"),
    "a lock that is never released": (
        "pool = queue_work(); pool.lock('npu').acquire(); pool.submit('npu', int)",
        *(0, "x" * 12, "exiting with 1 unfinished"),
    ),
    "an uncaught exception": ("queue_work(); 1 / 0", 1, "", "ZeroDivisionError"),
}


def start(script):
    # A shell that starts the tests in the background has them ignore Ctrl-C.
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{script}"
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_queued_tasks_are_finished_at_exit_unless_the_program_failed():
    # Side by side, as each spends its time asleep.
    processes = {name: start(QUEUED + ending) for name, (ending, *_) in ENDINGS.items()}
    try:
        for name, (_, status, written, words) in ENDINGS.items():
            output, errors = processes[name].communicate(timeout=120)
            assert (processes[name].returncode, output) == (status, written), (name, errors)
            assert words in errors if words else errors == "", (name, errors)
            assert "Fatal" not in errors and "Exception ignored" not in errors, (name, errors)
    finally:
        for process in processes.values():
            process.kill()


def test_ctrl_c_ends_the_wait_at_exit_and_says_what_was_left():
    process = start("""
import os, threading, time, muster._pool_exit
def interrupt():
    while not muster._pool_exit._wait_is_open: time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait()
pool = muster.DevicePool("cpu")
pool.submit("cpu", interrupt), pool.submit("cpu", int)
""")
    try:
        errors = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert "KeyboardInterrupt" in errors and "exiting with 2 unfinished tasks" in errors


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
import os, sys, threading, muster._pool_exit
muster._pool_exit.JOIN_SECONDS = 0.1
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


def test_an_exit_handler_may_be_the_first_to_use_threads():
    script = """
import atexit, os, time, muster
atexit.register(lambda: muster.DevicePool("cpu").submit("cpu", lambda: time.sleep(0.2) or os.write(1, b"x")))
"""
    assert python(script).stdout == "x"
