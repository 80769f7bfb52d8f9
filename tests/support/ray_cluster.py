"""A Ray cluster of two nodes on loopback, in a process of its own, that talks to nothing else."""

import os
import secrets
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch

# Every process that touches the cluster needs these.
LOOPBACK_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps Ray on 127.0.0.1, on any system
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),  # or Ray would write one to the home folder
}


@contextmanager
def ray_cluster():
    """Yield the cluster's address."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, __file__], env=os.environ | LOOPBACK_ONLY, **pipes) as process:
        address = next((line.strip() for line in process.stdout if line.startswith("127.0.0.1:")), None)
        assert address, "The cluster did not start on loopback"
        yield address


def _serve():
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1"}
    # Even with no dashboard and no usage statistics, Ray's API server asks cloud metadata addresses where it runs.
    with patch.object(Node, "start_api_server"):
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False, "no_monitor": True})
    try:
        cluster.add_node(**node)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    sys.path.pop(0)  # this folder's modules must not hide others from the workers
    _serve()
