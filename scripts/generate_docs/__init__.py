"""Writes the generated parts of the manual."""

import re
from pathlib import Path

from . import lists
from .charts import Chart, charts
from .results import read_results

DOCS = lists.ROOT / "docs"
_PLACE = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def parts() -> dict[str, str]:
    results = read_results()
    return {
        **{name: result.markdown() for name, result in results.items()},
        "operators": lists.operators(),
        "tensor-ops": lists.ops(),
        "files": "\n".join(f"- {row['File']}" for row in results["zoo"].rows()),
        "programs": lists.keys_of("bench/zoo/programs.py", "PROGRAMS"),
        "architectures": lists.keys_of("bench/zoo/architectures.py", "ARCHITECTURES"),
        "networks": lists.networks(),
    }


def stale_pages() -> dict[Path, str]:
    """With the text that each should have."""
    texts = parts()
    pages = {path: path.read_text() for path in DOCS.rglob("*.md")}
    if unplaced := texts.keys() - {place[2] for page in pages.values() for place in _PLACE.finditer(page)}:
        raise LookupError(f"no page has <!-- generated: {min(unplaced)} -->")
    fresh = {path: _PLACE.sub(lambda at: f"{at[1]}\n{texts[at[2]]}\n\n{at[3]}", page) for path, page in pages.items()}
    return {path: page for path, page in fresh.items() if page != pages[path]}


def stale_charts() -> dict[Path, Chart]:
    wanted = {DOCS / "images" / f"{name}.svg": chart for name, chart in charts(read_results()).items()}
    return {
        path: chart for path, chart in wanted.items() if not path.exists() or chart.digest() not in path.read_text()
    }
