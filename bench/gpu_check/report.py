"""The jobs' findings as one page of Markdown."""

from collections.abc import Iterable, Sequence
from typing import Any

Finding = dict[str, Any]

CONTENDERS = ("Muster", "PyTorch", "PyTorch, graph")
KERNELS_SHOWN = 15


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(" ".join(str(cell).split()).replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(line, rows)])


def of_kind(findings: list[Finding], kind: str) -> list[Finding]:
    return [finding for finding in findings if finding["kind"] == kind]


def failures(findings: list[Finding]) -> list[Finding]:
    return [check for check in of_kind(findings, "check") if not check["passed"]]


def times_table(findings: list[Finding]) -> str:
    cases: dict[tuple[str, str], dict[str, float]] = {}
    for each in of_kind(findings, "time"):
        cases.setdefault((each["device"], each["name"]), {})[each["contender"]] = each["milliseconds"]
    rows = []
    for case, times in cases.items():
        ours = times.get("Muster")
        cells = [f"{times[name]:.3f}" if name in times else "" for name in CONTENDERS]
        ratios = [f"{times[name] / ours:.2f}" if ours and name in times else "" for name in CONTENDERS[1:]]
        rows.append([*case, *cells, *ratios])
    return table(
        ["Device", "Case", *(f"{name}, ms" for name in CONTENDERS), "Lead over eager", "Lead over graph"], rows
    )


def profile_section(profile: Finding) -> str:
    kernels = profile["kernels"]
    total = sum(time for _, _, time in kernels)
    rows = [
        (label, count, f"{time:.1f}", f"{time / (total or 1):.0%}") for label, count, time in kernels[:KERNELS_SHOWN]
    ]
    summary = " ".join([f"{sum(count for _, count, _ in kernels)} launches, {total:.1f} µs.", *profile["notes"]])
    title = f"### {profile['device']}: {profile['name']}"
    return "\n\n".join([title, summary, table(["Kernel", "Launches", "µs", "Share"], rows)])


def page(findings: list[Finding], doctor: str, seconds: float) -> str:
    checks = sorted(of_kind(findings, "check"), key=lambda check: check["passed"])
    rows = [(each["device"], each["name"], "passed" if each["passed"] else "FAILED", each["text"]) for each in checks]
    parts = [
        "# Muster on this machine",
        f"{len(failures(findings))} of {len(checks)} checks failed. It took {seconds:.0f} s.",
        "\n".join(f"- {note['device']}, {note['name']}: {note['text']}" for note in of_kind(findings, "note")),
        "## Checks",
        table(["Device", "Check", "Result", "Seen"], rows),
        "## Times",
        times_table(findings),
        "## Kernels",
        *map(profile_section, of_kind(findings, "profile")),
        "## Machine",
        "\n".join("    " + line for line in doctor.splitlines()),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"
