"""Starts the cluster of test_cluster.py and runs its jobs: cluster_jobs.py MODEL FOLDER"""

# ruff: noqa: E402

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

if [name for _, name in socket.if_nameindex()] != ["lo"] or os.getpid() != 1:
    sys.exit("Ray is started only in namespaces of its own, with no network but loopback; run test_cluster.py")
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_DISABLE_PROGRESS_BARS": "1"}

import ray
from ray.cluster_utils import Cluster

from muster.ray import Predictor


class Watched(Predictor):
    """Says where each row ran. One actor of a deadly job dies at its second batch."""

    def __init__(self, model, meeting, is_deadly):
        super().__init__(model, columns={"image": "pixels"})
        self.meeting, self.is_deadly, self.batches = meeting, is_deadly, 0

    def __call__(self, batch):
        node = ray.get_runtime_context().get_node_id()
        (self.meeting / f"node-{node}").touch()
        while len(list(self.meeting.glob("node-*"))) < 2:  # or the first actor to start might do all the work
            time.sleep(0.1)
        result = super().__call__(batch)
        self.batches += 1
        if self.is_deadly and self.batches == 2 and self.is_first_to_die():
            os.kill(os.getpid(), signal.SIGKILL)
        rows = len(result["row"])
        return result | {"node": np.full(rows, node), "grant": np.full(rows, f"{self.devices} {self.threads}")}

    def is_first_to_die(self):
        try:
            (self.meeting / "killed").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True


def run_job(name, model, folder):
    meeting = folder / name
    meeting.mkdir()
    rows = [{"row": row, "pixels": image} for row, image in enumerate(np.load(folder / "images.npy"))]
    results = (
        ray.data.from_items(rows, override_num_blocks=12)
        .map_batches(
            Watched,
            fn_constructor_args=[model, meeting, name == "killed"],
            batch_size=16,
            compute=ray.data.ActorPoolStrategy(size=2),
            num_cpus=1,
            resources={"seat": 1},
        )
        .take_all()
    )
    columns = {column: np.array([row[column] for row in results]) for column in results[0]}
    np.savez(folder / f"{name}.npz", kills=len(list(meeting.glob("killed"))), **columns)


def main(model, folder):
    node = {"num_cpus": 1, "num_gpus": 0, "resources": {"seat": 1}, "node_ip_address": "127.0.0.1"}
    node |= {"object_store_memory": 100 << 20, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=node)
    try:
        cluster.add_node(**node)
        ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
        run_job("calm", model, folder)
        run_job("killed", ray.put(model.read_bytes()), folder)
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
