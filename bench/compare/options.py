"""What a run of the comparison covers."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .catalog import Entry
from .contenders import MUSTER


@dataclass(frozen=True)
class Options:
    folder: Path
    models: list[str]  # empty for all
    contenders: list[str]
    threads: int
    rounds: int
    batches: list[int]  # for speed and memory; results are always checked at 1 and 8
    ops: list[str]  # empty for all

    @property
    def rivals(self) -> list[str]:
        return [name for name in self.contenders if name != MUSTER]

    def chosen(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.name in self.models or not self.models]
