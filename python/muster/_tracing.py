"""The dependency recorder, and profiling windows."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _core
from ._errors import InvalidStateError


class GraphNode(NamedTuple):
    id: int  # with its graph's id in the upper 32 bits
    kind: str  # kernel, copy, fill, host_function, event_record or other
    predecessors: tuple[int, ...]
    reuses_memory_of: tuple[int, ...]
    name: str
    event: int | None
    function: int | None


class GraphRecord(NamedTuple):
    id: int
    nodes: tuple[GraphNode, ...]
    is_foreign: bool


def _record(fields: Any) -> GraphRecord:
    graph, nodes, is_foreign = fields
    return GraphRecord(graph, tuple(map(GraphNode._make, nodes)), is_foreign)


def recorded_graphs() -> list[GraphRecord]:
    """The topology of every live graph: models' plans, captured functions and, when armed, other libraries'."""
    return [_record(fields) for fields in _core.recorded_graph_fields()]


class GraphHooks:
    """Calls instantiated(record) and destroyed(id) as graphs come and go, until it is removed or dropped."""

    def __init__(
        self,
        instantiated: Callable[[GraphRecord], object] | None = None,
        destroyed: Callable[[int], object] | None = None,
    ) -> None:
        self._hooks = _core.FieldHooks(
            lambda fields: instantiated and instantiated(_record(fields)), lambda graph: destroyed and destroyed(graph)
        )

    def remove(self) -> None:
        self._hooks.remove()

    def __enter__(self) -> GraphHooks:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


class Profile:
    """A profiling window. Afterwards `events` and `dropped` count what it kept and lost; `notes` has advice."""

    def __init__(self, path: str | os.PathLike[str], *, max_events: int | None = None) -> None:
        self.path = path
        self.events = 0
        self.dropped = 0
        self.notes: list[str] = []
        self._max_events = max_events
        self._window: _core.ProfileWindow | None = None

    def __enter__(self) -> Profile:
        if self._window is not None:
            raise InvalidStateError("this profile is open already")
        self._window = _core.ProfileWindow(self.path, self._max_events)
        return self

    def __exit__(self, *_: object) -> None:
        window, self._window = self._window, None
        if window is not None:
            self.events, self.dropped, self.notes = window.stop()
        if self.dropped:
            message = f"the trace kept {self.events} events and dropped {self.dropped}; a larger max_events keeps more"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


def profile(path: str | os.PathLike[str], *, max_events: int | None = None) -> Profile:
    """In a `with` statement, records what every thread and device does, and writes it as Chrome trace JSON."""
    return Profile(path, max_events=max_events)
