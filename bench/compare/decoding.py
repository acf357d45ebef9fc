"""The section on decoders. Their exporters need an older transformers, so it runs in the zoo's environment."""

import os
import subprocess
from pathlib import Path

from .options import Options


def run(options: Options) -> bool:
    environment = options.folder.parent / "zoo"
    subprocess.run([Path(__file__).parents[2] / "scripts" / "python-env", environment, "zoo"], check=True)
    command = [str(environment / "bin" / "python"), "-m", "zoo.decoding", "--threads", str(options.threads)]
    command += ["--rounds", str(min(options.rounds, 5)), "--folder", str(options.folder.parent / "zoo-models")]
    quiet = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    return subprocess.run(command, env=quiet, check=False).returncode == 0
