"""The check that is carried to a machine with a card, on the mock."""

import os
import subprocess
import sys

import mocks
import pytest
from on_mock_card import HOPPER

from gpu_check import bundle


@pytest.mark.parametrize("fault", [{}, {"MOCK_PTX": "swapped_rows"}])
def test_it_writes_one_report_and_fails_if_the_card_is_wrong(tmp_path, fault):
    bundle.add_models(tmp_path / "models")
    env = mocks.environment(tmp_path, [HOPPER], **fault)
    words = [
        "--models",
        tmp_path / "models",
        "--command",
        os.environ["MUSTER_COMMAND"],
        "--report",
        tmp_path / "report.md",
    ]
    ended = subprocess.run(
        [sys.executable, "-m", "gpu_check", *words, "--small", "--quick", "--devices", "cuda:0", "--seconds", "1200"],
        env=env,
        capture_output=True,
        text=True,
        check=False,
    )
    report = (tmp_path / "report.md").read_text()
    assert (ended.returncode, "FAILED" in report) == ((1, True) if fault else (0, False)), report
    for part in (
        "self-test, part",
        "| idle trimming | passed",
        "| DLPack, with itself | passed",
        "| decoder, f16, a token |",
        "### cuda:0: resnet50, TF32, batch 3",
        "| attention of float16",
    ):
        assert part in report
