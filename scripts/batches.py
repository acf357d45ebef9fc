"""Groups C++ sources that can be read as one translation unit: batches.py SOURCE... prints each one's group.

Most of the time that a linter or an unoptimised build spends on a source goes into its headers.
"""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

LARGEST = 12


class Names:
    """What a source declares on the unindented lines of its unnamed namespaces, and every name that it mentions."""

    def __init__(self, path: str) -> None:
        text = Path(path).read_text()
        bodies = "".join(re.findall(r"^namespace \{$(.*?)^\}  // namespace$", text, re.MULTILINE | re.DOTALL))
        declaration = (
            r"^(?!TEST|template|using enum|using [\w:]+;)\w[^(={\n]*?(\w+)(?: final)?(?:\(|\[| =|\{| \{| : |;)"
        )
        self.private = set(re.findall(declaration, bodies, re.MULTILINE))
        code = re.sub(r'//.*|"(?:\\.|[^"\\\n])*"', "", text)
        self.mentioned = set(re.findall(r"(?<![\w.])(?<!::)(?<!->)\w+", code))
        self.stands_alone = re.search(r"^#\s*(define|if)", text, re.MULTILINE) is not None or not path.endswith(".cpp")

    def clash(self, other: "Names") -> bool:
        is_shared = self.private & other.mentioned or other.private & self.mentioned
        return bool(is_shared) or self.stands_alone or other.stands_alone


def batches_of(paths: Iterable[str]) -> list[list[str]]:
    batches: list[dict[str, Names]] = []
    for path in paths:
        names = Names(path)
        roomy = (batch for batch in batches if len(batch) < LARGEST and not any(map(names.clash, batch.values())))
        if (batch := next(roomy, None)) is None:
            batches.append(batch := {})
        batch[path] = names
    return [list(batch) for batch in batches]


if __name__ == "__main__":
    groups = {path: number for number, batch in enumerate(batches_of(sys.argv[1:])) for path in batch}
    print(";".join(str(groups[path]) for path in sys.argv[1:]))
