"""A two-node Ray cluster on this machine gives what one Model gives, also when an actor is killed.

Ray looks for addresses outside the machine, so the cluster runs in a network namespace that has only loopback. It has a
process namespace too, whose end takes all of Ray's processes with it.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import muster

HERE = Path(__file__).parent
MODEL = HERE.parents[1] / "examples" / "digits" / "digits.onnx"
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
IMAGES = np.random.default_rng(0).random((203, 1, 8, 8), dtype=np.float32)


@pytest.fixture(scope="module")
def jobs():
    # Not tmp_path: the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        np.save(Path(folder, "images.npy"), IMAGES)
        environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        environment |= {"HOME": folder, "TMPDIR": folder}
        command = [*ISOLATED, sys.executable, HERE / "cluster_jobs.py", MODEL, folder]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-8000:]
        yield {job: dict(np.load(Path(folder, f"{job}.npz"))) for job in ("calm", "killed")}


@pytest.mark.parametrize("job", ["calm", "killed"])
def test_every_row_comes_back_once_as_one_model_computes_it(jobs, job):
    order = np.argsort(jobs[job]["row"])
    np.testing.assert_array_equal(jobs[job]["row"][order], np.arange(len(IMAGES)))
    expected = muster.Model(MODEL, devices="cpu").run({"image": IMAGES})["logits"]
    np.testing.assert_allclose(jobs[job]["logits"][order], expected, rtol=1e-5, atol=1e-5)


def test_both_nodes_work_within_what_ray_granted(jobs):
    assert len(set(jobs["calm"]["node"])) == 2
    assert set(jobs["calm"]["grant"]) == {"['cpu'] 1"}


def test_an_actor_was_killed_in_the_middle_of_a_batch(jobs):
    assert (jobs["calm"]["kills"], jobs["killed"]["kills"]) == (0, 1)
