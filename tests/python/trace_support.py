"""Reads trace files, holding each to the rules by which Perfetto imports the Trace Event Format without errors."""

import json
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import numpy as np

import muster
from muster import ops

REQUIRED = {
    "M": {"name", "pid", "args"},
    "X": {"name", "cat", "pid", "tid", "ts", "dur", "args"},
    "C": {"name", "pid", "ts", "args"},
    "s": {"name", "cat", "id", "pid", "tid", "ts"},
    "f": {"name", "cat", "id", "pid", "tid", "ts", "bp"},
}


def end_of(span):
    return span["ts"] + span["dur"]


class Trace:
    def __init__(self, path):
        file = json.loads(Path(path).read_bytes().decode("utf-8"), parse_float=Decimal)
        self.header, self.events = file["otherData"], file["traceEvents"]
        for event in self.events:
            assert REQUIRED[event["ph"]] <= event.keys(), event
            assert event.get("ts", 0) >= 0 and event.get("dur", 0) >= 0 and event["pid"] > 0, event
        self.processes = {e["pid"]: e["args"]["name"] for e in self.of("M") if e["name"] == "process_name"}
        threads = [(e["pid"], e["tid"]) for e in self.of("M") if e["name"] == "thread_name"]
        assert len({tid for _, tid in threads} | self.processes.keys()) == len(threads) + len(self.processes)
        assert all(e["pid"] in self.processes and isinstance(e["args"]["value"], int) for e in self.of("C"))

        self.tracks = defaultdict(list)
        for span in sorted(self.of("X"), key=lambda span: (span["ts"], -span["dur"])):
            assert (span["pid"], span["tid"]) in threads
            self.tracks[span["pid"], span["tid"]].append(span)
        for track in self.tracks.values():
            self.check_nesting(track)
        self.arrows = self.bind_arrows()

    @staticmethod
    def check_nesting(track):
        stack = []
        for span in track:
            while stack and end_of(stack[-1]) <= span["ts"]:
                stack.pop()
            assert not stack or end_of(span) <= end_of(stack[-1]), f"{span} overlaps {stack[-1]}"
            stack.append(span)

    def bind_arrows(self):
        starts, finishes = ({e["id"]: e for e in self.of(phase)} for phase in "sf")
        assert len(self.of("s")) == len(starts) and len(self.of("f")) == len(finishes)
        assert starts.keys() == finishes.keys()
        assert not starts.keys() & {span["args"].get("correlation") for span in self.of("X")}
        arrows = defaultdict(list)
        for number, start in starts.items():
            finish = finishes[number]
            assert (finish["cat"], finish["name"], finish["bp"]) == (start["cat"], start["name"], "e")
            assert start["ts"] <= finish["ts"]
            source, target = self.span_at(start), self.span_at(finish)
            assert source is not target and source["args"]["correlation"] == target["args"]["correlation"]
            assert finish["ts"] == target["ts"]
            assert start["cat"] == "launch" or start["ts"] == min(end_of(source), target["ts"])
            arrows[start["cat"]].append((source, target))
        return arrows

    def span_at(self, point):
        """The innermost, which is the one that a viewer binds an arrow to."""
        return [s for s in self.tracks[point["pid"], point["tid"]] if s["ts"] <= point["ts"] <= end_of(s)][-1]

    def of(self, phase):
        return [event for event in self.events if event["ph"] == phase]

    def spans(self, category):
        return sorted((span for span in self.of("X") if span["cat"] == category), key=lambda span: span["ts"])

    def named_arrows(self, category="dependency"):
        return sorted((source["name"], target["name"]) for source, target in self.arrows[category])


def diamond(x):
    """No pass can fuse any two of its four nodes."""
    top = ops.relu(x)
    return ops.cat([ops.matmul(top, top), ops.tanh(ops.narrow(top, 0, 0, 1))])


DIAMOND_ARROWS = [("matmul #2", "cat #5"), ("relu #1", "matmul #2"), ("relu #1", "tanh #4"), ("tanh #4", "cat #5")]


def square(size, device="cpu"):
    return muster.tensor(np.random.default_rng(size).standard_normal((size, size), np.float32), device)
