"""The examples in README.md, docs/ and the demo's page, for the tests that run them.

Where a line that prints ends in a comment, that comment is what it prints. Likewise for the lines under a `$` command,
in which `...` stands for anything.
"""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GUIDES = [*sorted(ROOT.glob("docs/start/*.md")), *sorted(ROOT.glob("docs/guides/*.md"))]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md")), ROOT / "examples/digits/README.md"]
RELEASED_PAGES = sorted(ROOT.glob("tests/released/examples-*.md"))

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
_CLAIM = re.compile(
    r"(?:\bprint\(|\bprintf\(|\bputs\(|std::cout).*?(?:  # (.*)|  // (.*)| /\* (.*) \*/)$", re.MULTILINE
)
# A command, its continuation lines, and its output. Released pages indent their commands and have no blocks for them.
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", re.MULTILINE)
_RELEASED_COMMAND = re.compile(r"^    (?:\$ )?(muster (?:.*\\\n)*.*\n)((?:    (?!\$ |muster ).*\n)*)", re.MULTILINE)
_SAVED_AS = re.compile(r"Save this (?:program )?as\s+`([\w.]+)`[^`]*\Z")


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    language: str
    text: str
    claims: tuple[str, ...] = ()
    saved_as: str | None = None

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"

    def check(self, output):
        """An example that claims anything claims all of its output."""
        pattern = ".*".join(map(re.escape, "\n".join(self.claims).split("...")))
        matches = re.fullmatch(pattern, output.removesuffix("\n"), re.DOTALL)
        assert matches or not self.claims, f"{self} printed:\n{output}"


def examples(page):
    """In the page's order. Each command of a console block is one."""
    text = page.read_text()

    def line(position):
        return text.count("\n", 0, position) + 1

    def command(match):
        return Example(page, line(match.start()), "console", match[1], tuple(match[2].splitlines()))

    for block in _BLOCK.finditer(text):
        if block[1] == "console":
            assert block[2].startswith("$ "), f"{page}:{line(block.start())} has no command"
            yield from map(command, _COMMAND.finditer(text, *block.span(2)))
        else:
            claims = tuple(map("".join, _CLAIM.findall(block[2])))
            saved = _SAVED_AS.search(text, 0, block.start())
            yield Example(page, line(block.start()), block[1], block[2], claims, saved and saved[1])
    if page in RELEASED_PAGES:
        for match in _RELEASED_COMMAND.finditer(text):
            output = tuple(each[4:] for each in match[2].splitlines())
            yield Example(page, line(match.start()), "console", match[1], output)


def blocks():
    """Those of today's manual, and those of a release that it no longer has."""
    current = [each for page in PAGES for each in examples(page)]
    texts = {each.text for each in current}
    return current + [each for page in RELEASED_PAGES for each in examples(page) if each.text not in texts]
