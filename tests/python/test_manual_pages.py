"""The manual's links, length and generated parts. test_manual.py runs its examples."""

import re

import onnx
import pytest

import generate_docs
import muster
from manual import GUIDES, PAGES, ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target


def test_the_start_pages_and_guides_are_short():
    assert sum(len(page.read_text().split()) for page in GUIDES) < 9000


def test_the_readme_fits_two_screens():
    assert len((ROOT / "README.md").read_text().splitlines()) <= 80


@each_page
def test_a_table_cell_is_no_paragraph(page):
    rows = re.findall(r"^\|.*", re.sub(r"`.*?`|\]\(.*?\)", "_", prose(page)), re.MULTILINE)
    cells = [cell for row in rows for cell in row.split("|")]
    assert [cell for cell in cells if len(cell.split()) > 20 or re.search(r"\. [A-Z_]", cell)] == []


def test_the_generated_parts_are_fresh():
    assert [*generate_docs.stale_pages(), *generate_docs.stale_charts()] == [], "run make docs"


def knows(operator, path):
    """The node has no inputs, which Muster objects to only in an operator that it has."""
    output = onnx.helper.make_empty_tensor_value_info("y")
    graph = onnx.helper.make_graph([onnx.helper.make_node(operator, [], ["y"])], "one", [], [output])
    onnx.save(onnx.helper.make_model(graph), path)
    try:
        return operator not in muster.inspect(path)["unsupported_ops"]
    except muster.InvalidFileError:
        return True


def test_a_standard_operator_is_listed_if_and_only_if_muster_has_it(tmp_path):
    tables = generate_docs.lists.operator_tables()
    listed = {name for topic, names in tables.items() if not topic.startswith("microsoft") for name in names}
    names = listed | {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    assert {name for name in names if knows(name, tmp_path / "model.onnx")} == listed


def test_the_changelog_begins_with_this_version():
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == muster.__version__
