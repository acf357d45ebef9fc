"""The benchmarks' charts, drawn from their tables."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from .results import Result

RUNTIMES = ("Muster", "ONNX Runtime", "OpenVINO")
COLOURS = ("#0b6bcb", "#6b7580", "#b8c0c8")  # apart in lightness too, for those who do not see the hue


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    contenders: tuple[str, ...]  # Muster first
    groups: dict[str, list[str]]  # each contender's figure, as the table writes it

    def digest(self) -> str:
        """The drawing holds this, which tells whether it is stale without drawing it again."""
        return hashlib.sha256(repr(self).encode() + Path(__file__).read_bytes()).hexdigest()

    def draw(self, path: Path) -> None:
        """A panel for each group, since their sizes differ too much to share an axis."""
        from matplotlib import pyplot

        pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "muster", "font.size": 9})
        figure, panels = pyplot.subplots(1, len(self.groups), figsize=(8.6, 2.5), layout="constrained")
        for panel, (name, figures) in zip(panels, self.groups.items(), strict=True):
            bars = panel.bar(self.contenders, [float(each.replace(",", "")) for each in figures], color=COLOURS)
            panel.bar_label(bars, figures, padding=2)
            panel.set(xticks=[], yticks=[], xlabel=name, xmargin=0.1, ymargin=0.15)
            panel.spines[["left", "right", "top"]].set_visible(False)
        figure.suptitle(self.title, fontweight="bold")
        figure.supxlabel(f"{self.caption}. Each group has its own scale.", fontsize=8, color=COLOURS[1])
        figure.legend(bars, self.contenders, loc="outside right center", frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None, "Title": self.title, "Identifier": self.digest()})
        pyplot.close(figure)


def _at_batch_one(title: str, result: Result, unit: str) -> Chart:
    rows = [row for row in result.rows() if row["Batch"] == "1"]
    groups = {row["Model"]: [row[f"{runtime} {unit}"] for runtime in RUNTIMES] for row in rows}
    return Chart(title, f"Batch 1, in f32, on {result.processor}", RUNTIMES, groups)


def _decoding(result: Result) -> Chart:
    rows = [row for row in result.rows() if row["Prompt"] == "128"]
    return Chart(
        "Tokens a second (higher is better)",
        f"SmolLM2 after a prompt of 128 tokens, on {result.processor}",
        ("Muster", "llama.cpp", "GenAI"),
        {row["Model"]: row["Decoding rate"].split(" / ") for row in rows},
    )


def charts(results: dict[str, Result]) -> dict[str, Chart]:
    return {
        "speed": _at_batch_one("Milliseconds for one run (lower is better)", results["speed"], "ms"),
        "memory": _at_batch_one("Peak memory in MiB (lower is better)", results["memory"], "MiB"),
        "decoding": _decoding(results["decoding"]),
    }
