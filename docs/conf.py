"""How Sphinx builds the site. `make docs` runs it, with the built package and `scripts` on the path."""

import re
import subprocess
from pathlib import Path

import muster
from generate_docs.python_api import python_api

DOCS = Path(__file__).parent

project = "Muster"
release = muster.__version__
extensions = ["breathe", "myst_parser", "sphinx_copybutton"]

html_theme = "furo"
html_title = f"Muster {release}"
html_show_copyright = False
html_copy_source = False
myst_heading_anchors = 4
copybutton_exclude = ".gp, .go"  # prompts and output
default_role = "code"
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"
breathe_default_project = "muster"
breathe_domain_by_extension = {"h": "c"}


def menu(caption, pages):
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""])


def generated_end(name, text):
    """What the site adds to a page. The menu is the contents page's own list, so the two cannot differ."""
    if name == "index":
        sections = re.findall(r"^## (.*)\n\n((?:.+\n)+)", text, re.MULTILINE)
        return "".join(menu(title, re.findall(r"\]\((.*?)\.md\)", entries)) for title, entries in sections)
    if name == "reference/api":
        return menu("APIs", ["api/python", "api/cpp", "api/c"])
    if name == "reference/api/python":
        return "\n" + python_api(muster._core)
    if name == "reference/api/c":
        headers = sorted(path.name for path in DOCS.parent.glob("include/muster/c/*.h"))
        return "".join(f"\n{each}\n{'-' * len(each)}\n\n.. doxygenfile:: {each}\n" for each in headers)
    return ""


def prepare_page(_app, name, source):
    # Markdown from elsewhere in the repository is no page of the site, so it is offered as a file, as code is.
    text = re.sub(r"\]\((\.\./\.\./[^)]*\.md)\)", r"](path:\1)", source[0])
    source[0] = text + generated_end(name, text)


def read_headers(app):
    folder = Path(app.doctreedir, "doxygen")
    folder.mkdir(parents=True, exist_ok=True)
    settings = f'{(DOCS / "Doxyfile").read_text()}\nXML_OUTPUT = "{folder}"'
    subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=DOCS, check=True)
    app.config.breathe_projects = {"muster": str(folder)}


def setup(app):
    app.connect("builder-inited", read_headers)
    app.connect("source-read", prepare_page)
