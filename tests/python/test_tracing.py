"""Profiling windows and the recorder. Reading a trace also checks it against the format's rules."""

import gc
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from cli_support import muster as command
from cli_support import save_model, value
from onnx import helper
from trace_support import DIAMOND_ARROWS, Trace, diamond, square

import muster
from muster import ops

pytestmark = pytest.mark.usefixtures("in_empty_folder")
on_each_device = pytest.mark.parametrize("device", ["cpu", "opencl:0"])


def traced(work, **options):
    with muster.profile("trace.json", **options):
        work()
    return Trace("trace.json")


@on_each_device
def test_a_graph_from_before_any_window_has_four_arrows_per_replay_in_the_first_and_the_next(device):
    x = square(48, device)
    graph = muster.capture(diamond, x)
    for _ in range(2):
        trace = traced(lambda: [graph(x) for _ in range(3)])
        assert trace.named_arrows() == sorted(DIAMOND_ARROWS * 3)
        assert trace.named_arrows("launch") == [("replay", "relu #1")] * 3
        spans = trace.spans("kernel")
        assert len({span["args"]["correlation"] for span in spans}) == 3
        assert [span["args"]["graph node id"] for span in spans] == [0, 1, 2, 3] * 3
        assert {(span["args"]["graph id"], trace.processes[span["pid"]]) for span in spans} == {(graph.id, device)}


@pytest.mark.parametrize(("device", "size"), [("cpu", 512), ("opencl:0", 64)])
def test_the_slow_branch_of_a_diamond_is_the_critical_path(device, size):
    x = square(size, device)
    graph = muster.capture(diamond, x)
    graph(x).numpy()
    # On a busy machine the quick branch may be interrupted for longer than the slow one takes, but not every time.
    for _ in range(20):
        spans = traced(lambda: [graph(x) for _ in range(3)]).spans("kernel")
        times = np.array([float(span["dur"]) for span in spans]).reshape(3, 4)
        if (times[:, 1] > times[:, 2]).all():
            break
    summary = json.loads(command("trace", "trace.json", "--json").stdout)
    assert summary["critical_path"] == ["relu #1", "matmul #2", "cat #5"]
    assert summary["critical_path_us"] == pytest.approx(times[:, [0, 1, 3]].sum(1).max())


def small_model(names=("stem", "activation", "head")):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], names[0]),
        helper.make_node("Relu", ["a"], ["b"], names[1]),
        helper.make_node("Softmax", ["b"], ["y"], names[2]),
    ]
    return save_model(nodes, [value("x", ["n", 3, 8, 8])], [value("y")], {"w": np.ones((4, 3, 3, 3), np.float32)})


@on_each_device
def test_a_models_spans_have_their_ops_nodes_and_shapes(device):
    model = muster.Model(small_model(), device)
    trace = traced(lambda: model.run({"x": np.ones((2, 3, 8, 8), np.float32)}))
    fused, last = [span for span in trace.spans("kernel") if span["args"]["graph id"]][:2]
    assert (fused["name"], last["name"]) == ("Conv 'stem' + Relu 'activation'", "Softmax 'head'")
    arguments = fused["args"]
    assert (arguments["op"], arguments["nodes"]) == ("Conv+Relu", ["stem", "activation"])
    assert arguments["inputs"][:2] == ["float32[2, 3, 8, 8]", "float32[4, 3, 3, 3]"]
    assert arguments["output"] == "float32[2, 4, 6, 6]"
    assert len(arguments["kernels"]) == len(arguments["kernel us"]) and fused["dur"] > 0
    assert (fused["name"], last["name"]) in trace.named_arrows()
    assert trace.spans("plan")


def test_hostile_node_names_stay_text_in_the_trace_and_its_drawing():
    names = ['"}],\\\n\x01</title>', "<script>&'\uffff", "NOT_UTF8"]
    with open(small_model(names), "rb") as file:
        model = muster.Model(file.read().replace(b"NOT_UTF8", b"bad\xff\xc3(\xed\xa0"), "cpu")
    spans = traced(lambda: model.run({"x": np.ones((1, 3, 8, 8), np.float32)})).spans("kernel")
    first, second, third = list(dict.fromkeys(name for span in spans for name in span["args"]["nodes"]))
    assert [first, second] == names[:2] and third.startswith("bad\ufffd\ufffd(\ufffd")

    assert "\x01" not in command("trace", "trace.json", "--svg", "trace.svg").stdout
    drawing = ElementTree.parse("trace.svg")
    assert {element.tag.split("}")[1] for element in drawing.iter()} <= {"svg", "rect", "title", "text", "path"}
    assert "</title>' + Relu '<script>&'" in "".join(drawing.getroot().itertext())


@on_each_device
def test_eager_ops_are_in_no_graph_and_each_has_a_launch_arrow(device):
    x = square(8, device)
    trace = traced(lambda: ops.tanh(ops.relu(x)))
    assert trace.named_arrows("launch") == [("relu", "relu"), ("tanh", "tanh")]
    assert trace.named_arrows() == []
    assert [(s["args"]["graph id"], s["args"]["output"]) for s in trace.spans("kernel")] == [(0, "float32[8, 8]")] * 2


@on_each_device
def test_host_functions_and_events_are_nodes_with_their_addresses(device):
    event = muster.Event()

    def report():
        pass

    def function(x):
        left, right = ops.relu(x), ops.tanh(x)
        event.record()
        muster.call_on_host(report)
        return left * right

    x = square(4, device)
    graph = muster.capture(function, x)
    (record,) = [record for record in muster.recorded_graphs() if record.id == graph.id]
    _, _, mark, call, _ = record.nodes
    assert (mark.kind, mark.event, mark.function) == ("event_record", event.handle, None)
    assert (call.kind, call.name, call.function, call.event) == ("host_function", "report", id(report), None)
    assert [node.id for node in record.nodes] == [graph.id << 32 | i for i in range(5)]
    assert [[p & 0xFF for p in node.predecessors] for node in record.nodes] == [[], [], [0, 1], [2], [0, 1, 3]]

    trace = traced(lambda: graph(x))
    (launch,), (marked,), (called,) = (trace.spans(kind) for kind in ("launch", "event_record", "host_function"))
    assert marked["args"]["event"] == hex(event.handle)
    assert (called["args"]["function"], called["args"]["address"]) == ("report", hex(id(report)))
    assert called["args"]["correlation"] == launch["args"]["correlation"]
    assert len(trace.arrows["dependency"]) == 6
    assert trace.named_arrows("launch") == [("replay", "relu #1"), ("replay", "tanh #2")]


def test_memory_that_one_branch_takes_over_from_another_is_no_dependency():
    def function(x):
        return ops.cat([ops.sum(ops.softmax(x, 1), 1), ops.amax(ops.log_softmax(x, 1), 1)])

    x = square(64)
    graph = muster.capture(function, x)
    trace = traced(lambda: graph(x))
    assert len(trace.arrows["dependency"]) == 4
    assert trace.named_arrows("memory_reuse") == [("sum #2", "log_softmax #3")]


def test_one_trace_shows_tasks_sweeps_transfers_compiles_and_memory(monkeypatch, tmp_path):
    script = """
import numpy as np, muster
with muster.profile("trace.json"):
    with muster.DevicePool(["opencl:0"]) as pool:
        pool.call("opencl:0", lambda: (muster.tensor(np.ones(1000, np.float32), "opencl:0") + 3).numpy())
        pool.trim()
"""
    monkeypatch.setenv("MUSTER_CACHE_DIR", str(tmp_path / "cache"))
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)
    trace = Trace("trace.json")
    assert {"task", "sweep", "transfer", "compile", "kernel"} <= {span["cat"] for span in trace.of("X")}
    samples = [e["args"]["value"] for e in trace.of("C") if trace.processes[e["pid"]] == "opencl:0"]
    assert max(samples) >= 8000 and min(samples) < 4000


@on_each_device
def test_concurrent_replays_keep_their_arrows_apart(device):
    x = square(32, device)
    graph = muster.capture(diamond, x)
    together = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        trace = traced(lambda: list(pool.map(lambda _: [together.wait(), [graph(x) for _ in range(5)]], range(4))))
    assert trace.named_arrows() == sorted(DIAMOND_ARROWS * 20)


@on_each_device
def test_spans_keep_their_arrows_when_the_graph_is_dropped_in_the_window(device):
    x = square(8, device)
    known = {record.id for record in muster.recorded_graphs()}
    assert traced(lambda: muster.capture(diamond, x)(x)).named_arrows() == DIAMOND_ARROWS
    assert {record.id for record in muster.recorded_graphs()} <= known


def test_windows_overlap_and_each_has_only_its_own_time():
    x = square(2)
    ops.neg(x)
    with muster.profile("outer.json"):
        ops.relu(x)
        with muster.profile("inner.json") as inner:
            ops.tanh(x)
        ops.exp(x)
    assert [span["name"] for span in Trace("outer.json").spans("kernel")] == ["relu", "tanh", "exp"]
    trace = Trace("inner.json")
    assert [span["name"] for span in trace.spans("kernel")] == ["tanh"]
    assert (inner.events, inner.dropped) == (len(trace.of("X")) + len(trace.of("C")), 0)


def test_a_full_window_counts_what_it_drops():
    x = square(8)
    graph = muster.capture(diamond, x)
    graph(x)
    whole, limited = muster.profile("all.json"), muster.profile("few.json", max_events=40)
    with whole, pytest.warns(RuntimeWarning, match="max_events"), limited:
        for _ in range(30):
            graph(x)
    assert 0 < limited.events <= 40 and limited.events + limited.dropped == whole.events
    assert Trace("few.json").header["dropped_events"] == limited.dropped
    assert f"{limited.dropped} events were dropped" in command("trace", "few.json").stderr


def test_a_bad_path_fails_at_once_and_a_failing_block_still_leaves_its_trace(tmp_path, monkeypatch):
    with pytest.raises(muster.FileAccessError, match=r"no/trace\.json"), muster.profile("no/trace.json"):
        pytest.fail("the block ran")
    with pytest.raises(ValueError, match="max_events"), muster.profile("trace.json", max_events=0):
        pytest.fail("the block ran")
    with pytest.raises(ZeroDivisionError), muster.profile("trace.json"):
        assert not list(tmp_path.iterdir())
        monkeypatch.chdir("/")
        ops.relu(square(2)), 1 / 0
    assert len(Trace(tmp_path / "trace.json").spans("kernel")) == 1


def test_hooks_see_graphs_and_models_plans_come_and_go_until_they_are_removed():
    gc.collect()
    made, gone = [], []
    with muster.GraphHooks(made.append, gone.append):
        graph = muster.capture(diamond, square(2))
        graph(square(2))
        assert [record.id for record in made] == [graph.id] and made[0] in muster.recorded_graphs()
        muster.Model(small_model(), "cpu").run({"x": np.ones((1, 3, 8, 8), np.float32)})
        assert made[1].nodes[0].name == "Conv 'stem' + Relu 'activation'" and gone == [made[1].id]
        del graph
        assert gone == [made[1].id, made[0].id]
    muster.capture(diamond, square(2))
    assert len(made) == len(gone) == 2


def test_a_failing_hook_fails_no_graph_and_hooks_may_outlive_the_interpreter():
    script = """
import muster
hooks = muster.GraphHooks(lambda record: 1 / 0, lambda graph: None)
graph = muster.capture(lambda x: (muster.call_on_host(lambda: None), -x)[1], [1.0])
print(graph([2.0]).item())
window = muster.profile("trace.json").__enter__()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stdout) == (0, "-2.0\n") and "ZeroDivisionError" in result.stderr


def test_arming_is_idempotent_and_leaves_musters_own_graphs_alone():
    graph = muster.capture(diamond, square(2))
    assert muster.arm_recorder() == muster.arm_recorder() and muster.is_recorder_armed()
    muster.disarm_recorder()
    assert not muster.is_recorder_armed() and graph.id in {record.id for record in muster.recorded_graphs()}


@pytest.mark.parametrize(
    ("old", "new"),
    [('"bp":"e",', ""), ('"ph":"f"', '"ph":"s"'), ('"dur":', '"dur":9999'), ('"name":"thread_name"', '"name":"x"')],
)
def test_the_check_of_the_format_notices_a_broken_rule(old, new, tmp_path):
    x = square(8)
    graph = muster.capture(diamond, x)
    traced(lambda: graph(x))
    (tmp_path / "broken.json").write_text((tmp_path / "trace.json").read_text().replace(old, new))
    with pytest.raises(AssertionError):
        Trace("broken.json")
