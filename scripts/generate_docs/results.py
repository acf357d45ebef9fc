"""The measurements in bench/results.toml."""

from dataclasses import dataclass

import tomllib

from .lists import ROOT


@dataclass(frozen=True)
class Result:
    command: str
    output: str  # Markdown, with a table
    processor: str | None = None  # none for counts, which are the same everywhere

    def rows(self) -> list[dict[str, str]]:
        lines = [line for line in self.output.splitlines() if line.startswith("|")]
        titles, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
        return [dict(zip(titles, row, strict=True)) for row in rows]

    def markdown(self) -> str:
        source = f"Measured on {self.processor} with" if self.processor else "From"
        return f"{self.output.strip()}\n\n*{source}* `{self.command}`"


def read_results() -> dict[str, Result]:
    return {name: Result(**fields) for name, fields in tomllib.loads((ROOT / "bench/results.toml").read_text()).items()}
