"""The examples in README.md, docs/ and the demo's page, for the tests that run them.

Where a line that prints ends in a comment, that comment is what it prints. Likewise for the lines under a `$` command.
"""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "examples/digits/README.md"]
RELEASED_PAGES = sorted(ROOT.glob("tests/released/examples-*.md"))

_CLAIM = re.compile(
    r"(?:\bprint\(|\bprintf\(|\bputs\(|std::cout).*?(?:  # (.*)|  // (.*)| /\* (.*) \*/)$", re.MULTILINE
)
# A command, its continuation lines, and the lines before the next command or blank line.
_COMMAND = re.compile(
    r"^    (\$ )?(muster (?:.*\\\n)*.*\n(?: {5,}\[.*\n)*)((?:    (?!\$ |muster ).*\n)*)", re.MULTILINE
)


@dataclass(frozen=True)
class Example:
    place: str
    heading: str
    language: str
    text: str
    claims: tuple[str, ...]

    def __str__(self):
        return self.place

    def check(self, output):
        """An example that claims anything claims all of its output."""
        assert not self.claims or tuple(output.splitlines()) == self.claims, f"{self} printed:\n{output}"


def _example(page, match, language, text, claims):
    before = match.string[: match.start()]
    headings = re.findall(r"^#+ (.*)", before, re.MULTILINE)
    return Example(f"{page.relative_to(ROOT)}:{before.count(chr(10)) + 1}", headings[-1], language, text, tuple(claims))


def blocks():
    """Those of today's manual, and those of a release that it no longer has."""
    current = _blocks_in(PAGES)
    return current + [each for each in _blocks_in(RELEASED_PAGES) if each.text not in {block.text for block in current}]


def _blocks_in(pages):
    return [
        _example(page, match, match[1], match[2], map("".join, _CLAIM.findall(match[2])))
        for page in pages
        for match in re.finditer(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
    ]


def commands(page):
    """Those with options in brackets are synopses. A log line, such as `muster info: ...`, is neither."""
    return [
        _example(page, match, "synopsis" if " [-" in match[2] else "command", match[2], claims)
        for match in _COMMAND.finditer(page.read_text())
        if not re.match(r"muster \w+:", match[2])
        for claims in [[line[4:] for line in match[3].splitlines()] if match[1] else []]
    ]
