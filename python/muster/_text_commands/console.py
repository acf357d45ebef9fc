import sys
import unicodedata


def tell(kind: str, message: str) -> None:
    print(f"muster: {kind}: {harmless(message)}", file=sys.stderr)


def harmless(text: str) -> str:
    """A model's words must not steer a terminal."""
    return "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" and c not in "\n\t" else c for c in text)
