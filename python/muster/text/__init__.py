"""Text in, and text or vectors out. It needs the extra `text`: pip install 'muster-runtime[text]'."""

try:
    from ._embedder import Embedder
    from ._generator import TextGenerator, TextStream
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"muster.text needs {error.name}: pip install 'muster-runtime[text]'", name=error.name
    ) from None

__all__ = ["Embedder", "TextGenerator", "TextStream"]
