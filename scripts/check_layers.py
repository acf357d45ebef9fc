"""Checks that each folder includes only folders in rows below its own: check_layers.py [ROOT]"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Highest first. The Python module is above them all, and uses only the public headers.
ROWS = [
    ["cli", "capi", "probe"],
    ["api"],
    ["tasks"],
    ["schedule", "selftest", "onnx"],
    ["exec", "pool", "formats"],
    ["plan"],
    ["passes", "kernels"],
    ["ir"],
    ["tensor"],
    ["runtime", "ops"],
    ["drivers"],
    ["hal", "trace", "parallel"],
    ["sys"],
    ["base"],
]
DEPTH = {folder: depth for depth, row in enumerate(ROWS) for folder in row}

# Within these, each subfolder stands alone: one driver never includes another.
FAMILIES = {"kernels", "drivers"}

SOURCE_SUFFIXES = {".c", ".cpp", ".h", ".hpp", ".inc"}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^">]+)[">]')


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that an #include names, relative to the root; None for any other."""
    for folder in (source.parent, Path("src"), Path("include")):
        candidate = Path(os.path.normpath(folder / name))
        if (root / candidate).is_file():
            return candidate
    return None


def objection(source: Path, name: str, target: Path | None) -> str | None:
    if source.parts[0] == "include":
        is_standard = target is None and re.fullmatch(r"[a-z_]+|std[a-z]+\.h", name)
        is_public = target is not None and target.parts[0] == "include"
        return None if is_standard or is_public else "public headers include only the standard library and each other"
    if target is None or target.parts[0] == "include":
        return None
    if source.parts[0] == "python":
        return None if target.parts[0] == "python" else "the Python module uses only the public headers"
    if target.parts[0] != "src":
        return f"nothing in src may include {target.parts[0]}"
    ours, theirs = source.parts[1], target.parts[1]
    if ours != theirs:
        return None if DEPTH.get(theirs, -1) > DEPTH[ours] else f"{theirs} is not below {ours}"
    if ours in FAMILIES and len(source.parts) > 3 and len(target.parts) > 3 and source.parts[2] != target.parts[2]:
        return f"{ours}/{target.parts[2]} is not below {ours}/{source.parts[2]}"
    return None


def violations(root: Path) -> Iterator[str]:
    for path in sorted(path for top in ("include", "src", "python") for path in (root / top).rglob("*")):
        if path.suffix not in SOURCE_SUFFIXES:
            continue
        source = path.relative_to(root)
        if source.parts[0] == "src" and source.parts[1] not in DEPTH:
            yield f"{source}: its folder is in no row of scripts/check_layers.py"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if (match := INCLUDE.match(line)) and (why := objection(source, match[1], resolve(root, source, match[1]))):
                yield f"{source}:{number}: includes {match[1]}, but {why}"


if __name__ == "__main__":
    found = list(violations(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent))
    print("\n".join(found) or "Every folder includes only the layers below it.")
    sys.exit(1 if found else 0)
