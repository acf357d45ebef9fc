"""Sensors, device state and container limits, through the command and Python."""

import fcntl
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import termios
import uuid

import mocks
import numpy as np
import pytest
from cli_support import save_model, value
from machines import Machine
from onnx import helper

import muster

MIB = 1 << 20
FIGURES = ("memory_used_bytes", "utilization_percent", "temperature_celsius", "power_watts", "power_limit_watts")

# In CUDA's order. Each figure of a card ends in its number.
UUIDS = [str(uuid.UUID(digit * 32)) for digit in "abc"]
ADDRESSES = ["0000:17:00.0", "0000:3b:00.0", "0001:af:00.0"]
CARDS = [{"name": f"card{i}", "uuid": UUIDS[i].replace("-", ""), "pci": ADDRESSES[i]} for i in range(3)]
SENSORS = [
    {"uuid": f"GPU-{UUIDS[i]}", "pci": ADDRESSES[i], "total": 1000, "free": 900 - i, "utilization": 20 + i}
    | {"temperature": 40 + i, "milliwatts": 70_000 + 1000 * i, "milliwatt_limit": 300_000 + 1000 * i}
    for i in range(3)
]
EXPECTED = {f"card{i}": [100 + i, 20 + i, 40 + i, 70 + i, 300 + i] for i in range(3)}
UNKNOWN = [None] * len(FIGURES)


def nvidia(tmp_path, cards=CARDS, sensors=SENSORS, nvml="nvml", **variables):
    """NVML lists the cards in another order than CUDA does."""
    listed = "".join(",".join(f"{key}={n}" for key, n in card.items()) + ";" for card in [*sensors[1:], sensors[0]])
    return Machine(tmp_path, cards=cards, libraries=["cuda", nvml], MOCK_NVML=listed, **variables)


def readings(machine):
    entries = machine.json("top", "--once")["devices"][1:]
    return [(entry["key"], entry["name"], [entry[figure] for figure in FIGURES]) for entry in entries]


def expected(*numbers):
    return [(f"cuda:{ordinal}", f"card{i}", EXPECTED[f"card{i}"]) for ordinal, i in enumerate(numbers)]


@pytest.mark.parametrize(
    ("variables", "numbers"),
    [
        ({}, [0, 1, 2]),
        ({"CUDA_VISIBLE_DEVICES": "1"}, [1]),
        ({"CUDA_VISIBLE_DEVICES": "2,0"}, [2, 0]),
        ({"CUDA_VISIBLE_DEVICES": f"GPU-{UUIDS[2]},GPU-{UUIDS[1]}"}, [2, 1]),
        ({"CUDA_VISIBLE_DEVICES": "GPU-bbbb"}, [1]),
        ({"CUDA_VISIBLE_DEVICES": "2,-1,0"}, [2]),
        ({"CUDA_VISIBLE_DEVICES": "1,7,0"}, [1]),
        ({"CUDA_VISIBLE_DEVICES": ""}, []),
        ({"CUDA_VISIBLE_DEVICES": "2,1", "MOCK_OMIT": "cuDeviceGetPCIBusId"}, [2, 1]),
        ({"CUDA_VISIBLE_DEVICES": "2,1", "MOCK_OMIT": "cuDeviceGetUuid_v2,cuDeviceGetUuid"}, [2, 1]),
    ],
)
def test_telemetry_follows_the_card_under_every_mask(tmp_path, variables, numbers):
    assert readings(nvidia(tmp_path, **variables)) == expected(*numbers)


def test_a_partition_has_its_own_memory_and_its_cards_heat(tmp_path):
    part = {"name": "part", "uuid": "d" * 32, "pci": ADDRESSES[1]}
    sensors = [*SENSORS, {"uuid": f"MIG-{uuid.UUID('d' * 32)}", "total": 200, "free": 150}]
    assert readings(nvidia(tmp_path, [part], sensors)) == [("cuda:0", "part", [50, None, 41, 71, 301])]


def test_one_failing_card_neither_shifts_nor_disables_the_others(tmp_path):
    first, second, third = expected(0, 1, 2)
    failing = nvidia(tmp_path, [CARDS[0] | {"fail": "cuDeviceTotalMem_v2:999"}, *CARDS[1:]])
    assert readings(failing) == [second, third]
    assert "cuda:0 is skipped" in failing.python("result = failure(muster.Device, 'cuda:0')")
    lost = nvidia(tmp_path, sensors=[SENSORS[0], SENSORS[1] | {"error": 15}, SENSORS[2]])
    assert readings(lost) == [first, ("cuda:1", "card1", UNKNOWN), third]


def test_what_nvml_cannot_give_is_unknown(tmp_path):
    assert readings(nvidia(tmp_path, CARDS[:1], MOCK_NVML_INIT=9)) == [("cuda:0", "card0", UNKNOWN)]
    sensors = [{key: n for key, n in SENSORS[0].items() if key != "milliwatts"}]
    machine = nvidia(tmp_path, CARDS[:1], sensors, nvml="nvml_partial")
    assert readings(machine) == [("cuda:0", "card0", [100, 20, None, None, 300])]
    card = machine.command("top", "--once").stdout.split("cuda:0")[1]
    assert re.search(r"temperature +unknown\n +power +unknown\n", card) and "20%" in card


def test_the_toolkits_stub_of_nvml_is_never_started(tmp_path):
    stubs = shutil.copytree(mocks.folder("nvml"), tmp_path / "stubs")
    machine = nvidia(tmp_path, CARDS[:1], nvml=stubs)
    assert readings(machine) == [("cuda:0", "card0", UNKNOWN)] and machine.counts()["nvml_init"] == 0


def test_racing_threads_start_nvml_once(tmp_path):
    machine = nvidia(tmp_path)
    heat = machine.python("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(6) as threads:
            statuses = threads.map(lambda i: muster.Device(f"cuda:{i % 3}").status(), range(6))
        result = [status["temperature_celsius"] for status in statuses]
    """)
    assert heat == [40, 41, 42] * 2 and machine.counts()["nvml_init"] == 1


def test_an_amd_card_is_read_from_sysfs_with_or_without_hip(tmp_path):
    machine = Machine(tmp_path, cards=CARDS[:2], libraries=["hip"], HIP_VISIBLE_DEVICES="1")
    for i in range(2):
        files = {"mem_info_vram_total": 1000, "mem_info_vram_used": 100 + i, "gpu_busy_percent": 20 + i}
        monitor = {"temp1_input": (40 + i) * 1000, "power1_average": (70 + i) * 10**6, "power1_cap": (300 + i) * 10**6}
        machine.plug_in(ADDRESSES[i], "1002", files | {f"hwmon/hwmon{i}/{name}": n for name, n in monitor.items()})
    assert readings(machine) == [("hip:0", "card1", EXPECTED["card1"]), (None, "AMD GPU", EXPECTED["card0"])]
    assert [card["devices"] for card in machine.json("doctor")["cards"]] == [[], ["hip:0"]]


def test_top_wakes_no_suspended_card(tmp_path):
    machine = nvidia(tmp_path, CARDS[:2], drivers="cuda,hip,opencl")
    machine.plug_in(ADDRESSES[0], "10DE", {"power/runtime_status": "suspended"})
    machine.plug_in(ADDRESSES[1], "10DE")
    machine.plug_in(ADDRESSES[2], "1002", {"power/runtime_status": "suspended", "gpu_busy_percent": 5})
    machine.write("sys/class/hwmon/hwmon0", {"name": "amdgpu", "temp1_input": 40000})
    figures = [figures for _, _, figures in readings(machine)]
    assert figures == [UNKNOWN, EXPECTED["card1"], UNKNOWN]
    assert machine.command("top", "--once").stdout.count("(suspended)") == 2
    assert machine.counts()["init"] == machine.counts()[f"nvml_found:GPU-{UUIDS[0]}"] == 0
    read = {os.path.basename(path) for path in machine.opened() if path.startswith("/sys")}
    assert read == {"uevent", "runtime_status", "name"}


@pytest.mark.parametrize(("rows", "shown"), [(40, b"70 W of 300 W"), (10, b"72 W")])
def test_the_live_view_fits_the_terminal_and_gives_it_back(tmp_path, rows, shown):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, 80, 0, 0))
    mode = termios.tcgetattr(theirs)
    env = nvidia(tmp_path, TERM="xterm").env
    top = subprocess.Popen([os.environ["MUSTER_COMMAND"], "top"], stdin=theirs, stdout=theirs, env=env)

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 1 << 16)
        return seen

    try:
        frame = read_until(b"q quits")
        assert shown in frame and b"cuda:2" in frame
        os.write(ours, b"q")
        read_until(b"\x1b[?1049l")
        assert top.wait(60) == 0 and termios.tcgetattr(theirs) == mode
    finally:
        top.kill()
        os.close(ours)
        os.close(theirs)


def container(tmp_path, version):
    """Half a core on the parent; 1 GiB of memory, of which 100 MiB are unused and 200 MiB file cache."""
    machine = Machine(tmp_path, libraries=[])
    machine.env["MOCK_PATHS"] += ":/proc/meminfo"
    machine.write("proc", {"meminfo": f"MemTotal: {64 * MIB} kB\nMemAvailable: {60 * MIB} kB"})
    if version == 2:
        machine.write("proc/self", {"cgroup": "0::/pod/job", "mountinfo": "1 1 0:1 / /cgroup rw - cgroup2 cgroup2 rw"})
        machine.write("cgroup/pod", {"cpu.max": "50000 100000"})
        memory = {"memory.max": 1024 * MIB, "memory.current": 924 * MIB, "memory.stat": f"inactive_file {200 * MIB}"}
    else:
        mount = "1 1 0:1 / /cgroup rw - cgroup cgroup rw,cpu,memory"
        machine.write("proc/self", {"cgroup": "1:cpu,memory:/pod/job", "mountinfo": mount})
        machine.write("cgroup/pod", {"cpu.cfs_quota_us": 50000, "cpu.cfs_period_us": 100000})
        memory = {"memory.limit_in_bytes": 1024 * MIB, "memory.usage_in_bytes": 924 * MIB}
        memory["memory.stat"] = f"total_inactive_file {200 * MIB}"
    machine.write("cgroup/pod/job", memory)
    return machine


@pytest.mark.parametrize("version", [1, 2])
def test_a_job_that_cannot_fit_its_container_is_refused_before_it_allocates(tmp_path, version):
    machine = container(tmp_path, version)
    limits = {"cores": 1, "cpu_quota": 0.5, "memory_bytes": 1024 * MIB, "free_bytes": 300 * MIB}
    assert machine.json("doctor")["host"] == limits

    fits, refusal, peak = machine.python("""
        cpu = muster.Device("cpu")
        column, row = muster.tensor([[1.0]] * 10_000).to("float32"), muster.tensor([[1.0] * 10_000]).to("float32")
        result = cpu.allocate(250 << 20).nbytes, failure(muster.ops.add, column, row), muster.memory_stats(cpu)
    """)
    assert fits == 250 * MIB and peak["peak_reserved"] < MIB
    assert refusal.startswith("OutOfMemoryError") and f"{300 * MIB} are free" in refusal

    inputs = [value("a", [10_000, 1]), value("b", [1, 10_000])]
    model = save_model([helper.make_node("Add", "ab", "y")], inputs, [value("y")], path=tmp_path / "outer.onnx")
    assert "out of memory" in machine.command("bench", model, status=1).stderr


def test_a_gpus_state_follows_its_life(tmp_path):
    machine = Machine(tmp_path, cards=[{"architecture": "sm_120", "memory": 64 * MIB}, {}], libraries=["cuda", "hip"])
    facts = machine.python("""
        gpu, other = muster.Device("cuda:0"), muster.Device("cuda:1")
        result = {"capability": gpu.compute_capability(), "amd": failure(muster.Device("hip:1").compute_capability)}
        raw, kept = gpu.allocate(8 << 20), muster.tensor([1.0], device=gpu)
        result |= {"used": gpu.status()["memory_used_bytes"], "kind": raw.kind, "foreign": failure(other.free, raw)}
        result["exhausted"] = failure(gpu.allocate, 60 << 20)
        gpu.shutdown()
        result |= {"stale": raw.address, "offline": failure(kept.numpy)}
        gpu.initialize()
        result |= {"kept": kept.numpy().item(), "bandwidth": gpu.metrics()["bandwidth_bytes_per_second"]}

        libcuda = ctypes.CDLL("libcuda.so.1")
        libcuda.mockFail(b"cuEventRecord:700:1")
        result |= {"loss": failure(gpu.synchronize), "lost": gpu.status(), "reset": failure(gpu.reset)}
        result |= {"neighbour": muster.tensor([2.0], device=other).numpy().item(), "current": muster.current_device()}
    """)
    assert facts["capability"] == [12, 0] and facts["amd"].startswith("UnsupportedError")
    assert 8 * MIB <= facts["used"] < 16 * MIB and facts["kind"] == "device"
    assert "cannot free on cuda:1" in facts["foreign"] and facts["exhausted"].startswith("OutOfMemoryError")
    assert facts["stale"] is None and "shut down" in facts["offline"] and facts["kept"] == 1
    assert facts["bandwidth"] is None and facts["current"] == "cpu"
    assert facts["loss"].startswith("DeviceLostError") and facts["reset"].startswith("DeviceLostError")
    assert (facts["lost"]["online"], facts["lost"]["lost"]) == (False, True) and facts["lost"]["last_error"] in facts[
        "loss"
    ]
    assert facts["neighbour"] == 2


def test_a_devices_rate_and_budget_are_those_that_planning_uses(tmp_path):
    rates, budget = Machine(tmp_path, cards=[{"memory": 64 * MIB}]).python("""
        cpu = muster.Device("cpu")
        result = [cpu.rate(), cpu.rate("float64")], muster.Device("cuda:0").budget_bytes
    """)
    saved = Machine(tmp_path).json("calibrate", "--devices", "cpu")["devices"][0]
    assert rates == pytest.approx([saved["f32_gflops"], saved["f64_gflops"]]) and budget == 32 * MIB


def test_the_cpus_metrics_count_its_work():
    cpu = muster.Device("cpu")
    x, outside = muster.tensor(np.ones(4, np.float32)), muster.tensor([9])
    cpu.execute("softmax", x, dim=0)  # planning does work of its own
    muster.ops.index_select(x, 0, muster.tensor([0]))
    before = cpu.metrics()
    for _ in range(3):
        assert cpu.execute("softmax", x, dim=0).shape == (4,)
    with pytest.raises(muster.Error):
        muster.ops.index_select(x, 0, outside)
    after = cpu.metrics()
    assert (after["operations"] - before["operations"], after["failures"] - before["failures"]) == (4, 1)
    assert after["error_rate"] == 0.25 and 0 < after["latency_seconds"] < 4 / after["operations_per_second"]
    assert after["bandwidth_bytes_per_second"] == before["bandwidth_bytes_per_second"] > 0
    assert "index" in cpu.status()["last_error"]


def test_the_cpus_capabilities_and_status_are_its_own():
    cpu = muster.Device("cpu")
    capabilities = cpu.capabilities()
    assert (capabilities["dtypes"], capabilities["ops"]) == (list(muster.DType), muster.ops.names())
    assert (capabilities["max_rank"], cpu.family, cpu.architecture) == (12, "cpu", os.uname().machine)
    muster.trim(cpu)
    assert cpu.status()["fragmentation"] == 0
    muster.tensor(np.ones(MIB))
    status = cpu.status()
    assert status["fragmentation"] > 0 and status["online"] and not status["busy"]
    assert status["memory_used_bytes"] + status["memory_free_bytes"] == status["memory_total_bytes"] == cpu.memory_bytes
    with pytest.raises(ValueError, match="negative"):
        cpu.allocate(-1)
