"""`muster trace` on files written by hand, whose answers can be worked out by eye."""

import gzip
import json
import random
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cli_support import muster, refusal

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def span(name, ts, dur, pid=1, tid=1, cat="kernel", **args):
    return {"ph": "X", "name": name, "cat": cat, "ts": ts, "dur": dur, "pid": pid, "tid": tid, "args": args}


def arrows(*pairs):
    for number, (a, b) in enumerate(pairs):
        common = {"cat": "dependency", "name": "dependency", "id": number}
        yield {**common, "ph": "s", "pid": a["pid"], "tid": a["tid"], "ts": a["ts"] + a["dur"]}
        yield {**common, "ph": "f", "bp": "e", "pid": b["pid"], "tid": b["tid"], "ts": b["ts"]}


def two_devices(start=0):
    """The quick branch ends last, so following the clock back from the end would take the wrong one."""
    a, slow = span("a", start, 10, op="Relu"), span("slow", start + 10, 50, op="Conv")
    quick, d = span("quick", start + 55, 20, tid=2, op="Conv"), span("d", start + 80, 5, op="Add")
    names = [{"ph": "M", "name": "process_name", "pid": pid, "args": {"name": f"gpu:{pid}"}} for pid in (1, 2)]
    rest = [span("copy", start + 30, 70, pid=2, cat="gpu_memcpy"), span("replay", start, 500, pid=3, cat="launch")]
    return [d, quick, slow, a, *rest, *names, *arrows((a, slow), (a, quick), (slow, d), (quick, d))]


def summary_of(content, *options):
    Path("trace.json").write_text(json.dumps(content))
    return json.loads(muster("trace", "trace.json", "--json", *options).stdout)


@pytest.mark.parametrize("start", [0, 0.1, 1_700_000_000_000_000])
def test_times_by_op_node_and_device_and_the_critical_path(start):
    summary = summary_of({"schemaVersion": 1, "traceEvents": two_devices(start), "more": {"traceEvents": [1]}})
    assert (summary["critical_path"], summary["critical_path_us"]) == (["a", "slow", "d"], 65)
    assert sorted(tuple(op.values()) for op in summary["ops"]) == [
        ("Add", 1, 5),
        ("Conv", 2, 70),
        ("Relu", 1, 10),
        ("copy", 1, 70),
    ]
    assert [node["name"] for node in summary["nodes"]] == ["copy", "slow", "quick", "a", "d"]
    assert [tuple(device.values()) for device in summary["devices"]] == [("gpu:1", 80, 20), ("gpu:2", 70, 30)]


def test_the_tables_and_the_drawing_mark_the_same_path():
    summary_of(two_devices())
    text = muster("trace", "trace.json", "--svg", "trace.svg").stdout
    assert [line.split()[-1] for line in text.split("critical path: 0.065 ms in 3 spans\n")[1].splitlines()] == [
        "a",
        "slow",
        "d",
    ]
    marks = [e for e in ElementTree.parse("trace.svg").iter() if e.get("class") == "critical"]
    widths = [float(mark.get("width")) for mark in marks]
    assert [width / widths[0] for width in widths[:3]] == pytest.approx([1, 5, 0.5], abs=0.02)
    assert len(marks) == 6


def test_another_tools_trace_is_summarised_as_far_as_it_goes():
    events = [{"ph": "B", "name": "outer", "ts": 1, "pid": "p", "tid": "t"}, span("inner", 2, 3, "p", "t", cat="x")]
    events += [{"ph": "E", "ts": 9, "pid": "p", "tid": "t"}, {"ph": "i", "name": "mark"}, span("bad", "soon", 1), 7]
    summary = summary_of(events, "--svg", "trace.svg")
    assert (summary["critical_path"], summary["critical_path_us"]) == (["outer"], 8)
    assert summary["notes"] == ["2 malformed events were ignored"]


def test_a_trace_without_spans_and_one_whose_arrows_form_a_cycle():
    assert summary_of({"traceEvents": []}, "--svg", "empty.svg")["critical_path"] == []
    a, b = span("a", 0, 1), span("b", 2, 3)
    assert summary_of([a, b, *arrows((a, b), (b, a), (a, a))], "--svg", "cycle.svg")["critical_path"] == ["a", "b"]
    assert ElementTree.parse("empty.svg") and ElementTree.parse("cycle.svg")


GOOD = json.dumps({"traceEvents": two_devices()}).encode()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a trace"),
        (b"hello", "not a trace"),
        (b"\x89PNG\r\n\x1a\n" + bytes(20), "is a PNG image, not a trace"),
        (gzip.compress(GOOD), "gunzip"),
        (GOOD[:500], "is truncated: its JSON ends after 4 events"),
        (GOOD[:200] + b"\0\xff" + GOOD[202:], "is damaged|is truncated"),
        (b'{"size": 224}', "no list of traceEvents"),
        (b"[1, 2]", "none of its items is an event"),
        (b"[" * 100_000, "nested beyond"),
        (b'[{"ts": 1e999}]', "too large"),
        (b'{"otherData": {"producer": "muster", "format_version": 2}, "traceEvents": []}', "format version 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_trace_is_refused_and_an_old_drawing_kept(content, words):
    Path("trace.json").write_bytes(content)
    Path("trace.svg").write_text("old")
    message = refusal("trace", "trace.json", "--svg", "trace.svg")
    assert "'trace.json'" in message and any(part in message for part in words.split("|"))
    assert Path("trace.svg").read_text() == "old"


def test_a_missing_file_and_a_drawing_in_the_traces_place_are_refused():
    assert "missing.json" in refusal("trace", "missing.json")
    Path("trace.json").write_bytes(GOOD)
    assert "would overwrite" in refusal("trace", "trace.json", "--svg", "./trace.json")
    assert Path("trace.json").read_bytes() == GOOD
    for name, text in {"index.html": "<p><svg></svg></p>", "notes.txt": "Some words"}.items():
        Path(name).write_text(text)
        assert "would overwrite" in refusal("trace", "trace.json", "--svg", name)
        assert Path(name).read_text() == text


def test_fields_of_any_type_give_a_summary_and_a_well_formed_drawing():
    chance = random.Random(1)
    oddities = [None, -1, 0, 1e300, 1e18, 2**64, "", "<", [], [{}], {}, {"name": 1}, True, "E", "dependency"]
    for _ in range(20):
        events = two_devices()
        for event in chance.choices(events, k=12):
            event[chance.choice(list(event))] = chance.choice(oddities)
        assert summary_of(events, "--svg", "trace.svg")["critical_path_us"] >= 0
        assert "nan" not in ElementTree.tostring(ElementTree.parse("trace.svg").getroot()).decode()


def test_the_drawing_and_tables_of_a_long_trace_stay_small():
    spans = [span(f"step {i}", 10 * i, 9) for i in range(5000)]
    Path("trace.json").write_text(json.dumps([*spans, *arrows(*pairwise(spans))]))
    text = muster("trace", "trace.json", "--svg", "trace.svg").stdout
    assert "45.0 ms in 5000 spans" in text and text.count("\n") < 150
    assert Path("trace.svg").stat().st_size < 700_000


def test_a_trace_of_the_release_gives_the_summary_that_the_release_gave():
    released = Path(__file__).parents[1] / "released"
    summary = muster("trace", released / "trace-0.1.0.json", "--json").stdout
    assert json.loads(summary) == {"version": 1, **json.loads((released / "trace-0.1.0.summary.json").read_text())}
