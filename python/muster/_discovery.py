"""What the drivers found, and why a GPU is not used."""

from typing import Any

from ._core import doctor_json


def doctor() -> dict[str, Any]:
    """What `muster doctor --json` prints, for this process: it sees the libraries that other packages have loaded."""
    import json

    report: dict[str, Any] = json.loads(doctor_json())
    return report
