import json
import sys
import unicodedata


def tell(kind: str, message: str) -> None:
    print(f"muster: {kind}: {harmless(message)}", file=sys.stderr)


def as_json(**fields: object) -> str:
    return json.dumps({"version": 1, **fields})


def harmless(text: str) -> str:
    """A model's words must not steer a terminal."""
    return "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" and c not in "\n\t" else c for c in text)
