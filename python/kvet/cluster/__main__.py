"""`python -m kvet.cluster`: connects to Ray, or starts it, and serves the coordinator."""

import contextlib
import logging
import os
import socket
import sys
import tempfile
import urllib.parse
from pathlib import Path

from kvet.cluster import private_cluster_environment
from kvet.workers.channel import Client, Message

_SECONDS_TO_CONNECT = 10


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for many minutes."""
    parts = urllib.parse.urlsplit(address if "://" in address else f"//{address}")
    if address not in ("local", "auto"):
        if not parts.hostname or not parts.port:
            raise ValueError("an address is HOST:PORT, ray://HOST:PORT, auto or local")
        socket.create_connection((parts.hostname, parts.port), _SECONDS_TO_CONNECT).close()


def _connect(address: str, lanes: int, needs_gpu: bool, home: Path) -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        os.environ.update(private_cluster_environment(home))
    import ray

    _check_reachable(address)
    own = {"include_dashboard": False, "num_cpus": lanes or None} if address == "local" else {}
    ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)  # type: ignore[arg-type]
    if needs_gpu and not ray.cluster_resources().get("GPU"):
        if address == "local":
            raise ValueError("--time and --device cuda need an NVIDIA GPU, and Ray finds none")
        print("kvet: warning: the cluster has no GPU, so kvet waits for one", file=sys.stderr)


def main(home: Path) -> None:
    channel = Client()
    staffing = channel.receive().body
    try:
        _connect(staffing["address"], staffing["lanes"], staffing["needs_gpu"], home)
    except ImportError:
        channel.send(Message({"refusal": "--ray needs Ray: pip install ray"}))
    except Exception as error:
        channel.send(Message({"refusal": f"cannot use Ray at {staffing['address']}: {error}"}))
    else:
        from kvet.cluster.bridge import Bridge

        channel.send(Message({}))
        Bridge(channel, staffing).serve()


if __name__ == "__main__":
    # The coordinator may leave at any time.
    with contextlib.suppress(ConnectionError), tempfile.TemporaryDirectory(prefix="kvet-") as home:
        main(Path(home))
