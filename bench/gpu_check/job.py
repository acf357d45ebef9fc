"""One job in a process of its own: job MODULE.FUNCTION DEVICE MODELS [small]"""

import importlib
import sys
from pathlib import Path

from .work import Job

if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    job = Job(sys.argv[2], Path(sys.argv[3]), len(sys.argv) > 4)
    getattr(importlib.import_module(f".{module}", __package__), function)(job)
