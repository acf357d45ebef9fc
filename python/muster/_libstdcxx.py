"""Loads the newest C++ library at hand, before the native module can bring in an older one.

A process keeps the first libstdc++.so.6 that it loads. A conda environment has its own, and its packages need that
version; the system's libraries and drivers may need the system's. Each version serves whatever an older one does.
"""

import os
import sys

_NAME = "libstdc++.so.6"


def _version(path: str) -> list[int]:
    """The name is a link to a file such as libstdc++.so.6.0.33."""
    return [int(part) for part in os.path.basename(os.path.realpath(path)).split(".") if part.isdigit()]


def _load_newest() -> None:
    own = [path for prefix in (sys.prefix, sys.base_prefix) if os.path.exists(path := f"{prefix}/lib/{_NAME}")]
    if not own:
        return
    import ctypes

    folders = [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    folders += [f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib"]
    others = [path for folder in folders if os.path.exists(path := f"{folder}/{_NAME}")]
    attempts = [(_NAME, os.RTLD_NOLOAD)] + [(path, 0) for path in sorted(own + others, key=_version, reverse=True)]
    for name, mode in attempts:
        try:
            ctypes.CDLL(name, mode)
        except OSError:
            continue  # not loaded yet, or built for another processor
        return


_load_newest()
