import os
from typing import Protocol, TypeAlias

_Path: TypeAlias = str | os.PathLike[str]
_PathOrBytes: TypeAlias = _Path | bytes | bytearray | memoryview

class _SupportsDLPack(Protocol):
    def __dlpack__(self) -> object: ...
