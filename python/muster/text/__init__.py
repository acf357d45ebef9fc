"""Text in, and text or vectors out. It needs the extra `text`: pip install 'muster-runtime[text]'."""

from typing import TYPE_CHECKING

try:
    from ._generator import TextGenerator, TextStream
except ModuleNotFoundError as error:
    advice = f"muster.text needs {error.name}: pip install 'muster-runtime[text]'"
    raise ModuleNotFoundError(advice, name=error.name) from None

if TYPE_CHECKING:
    from ._embedder import Embedder

__all__ = ["Embedder", "TextGenerator", "TextStream"]


def __getattr__(name: str) -> object:
    """Importing NumPy takes as long as ten tokens, and generating does not need it."""
    if name != "Embedder":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._embedder import Embedder

    return Embedder
