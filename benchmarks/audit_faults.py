"""Disturbs an audit, and checks that it loses nothing and ends as an undisturbed one does.

python benchmarks/audit_faults.py [--kills 20] [SOURCE OPTION...]

The rest of the line is for `kvet audit`; it needs three rows for each kill. Without it, quick
solutions of our own are judged.
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from audit_support import (
    QUICK,
    await_results,
    finish,
    isolated,
    quick_rows,
    start_audit,
    stored,
    without_times,
    write_rows,
)

SMALL_DISK_BYTES = 256 << 20
Words = Sequence[object]


def kill_at_random(words: Words, out: Path, kills: int) -> None:
    """One kill in four falls anywhere in the start, and the others between two results."""
    draw = random.Random(8)
    kept: dict[str, tuple[str, str]] = {}
    start_up = step = 0.3
    for kill in range(kills):
        began = time.monotonic()
        audit = start_audit(words, out)
        if kill % 4 == 0:
            time.sleep(draw.uniform(0, start_up))
        else:
            await_results(audit, out, len(kept) + 1)
            start_up = time.monotonic() - began
            time.sleep(draw.uniform(0, step))
        seen = stored(out)
        assert audit.poll() is None, f"the rows ran out before kill {kill + 1}"
        audit.kill()
        audit.communicate()
        kept |= seen
        assert kept.items() <= stored(out).items()
        kept = stored(out)
    assert finish(start_audit(words, out))["judged"] == len(stored(out)) - len(kept)
    assert kept.items() <= stored(out).items()


def fill_disk(words: Words, out: Path) -> None:
    """Run it by `in_isolation`, which makes the disk."""
    disk = out.parent / "disk"
    assert disk.is_mount()
    audit = start_audit(words, disk / "out")
    await_results(audit, disk / "out", 2)
    with contextlib.suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        for _ in range(SMALL_DISK_BYTES >> 16):
            ballast.write(bytes(1 << 16))
    before = stored(disk / "out")
    assert "full" in finish(audit, code=3)["error"]
    (disk / "ballast").unlink()
    kept = stored(disk / "out")
    assert before.items() <= kept.items()
    finish(start_audit(words, disk / "out"))
    assert kept.items() <= stored(disk / "out").items()
    shutil.copytree(disk / "out", out)


@contextlib.contextmanager
def two_nodes() -> Iterator[tuple[Any, Any]]:
    """Gives a Ray cluster with one core on each node, and the node that is not its head."""
    from kvet.cluster import private_cluster_environment

    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # short, for Ray's sockets
        own_home = os.path.expanduser("~")
        os.environ.update(private_cluster_environment(Path(home)), RAY_TMPDIR=home)
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 80 << 20}
        cluster = Cluster(True, head_node_args={**node, "include_dashboard": False})
        try:
            other = cluster.add_node(**node)
            os.environ["HOME"] = own_home
            if (token := Path(home, ".ray/auth_token")).exists():
                os.environ["RAY_AUTH_TOKEN_PATH"] = str(token)
            yield cluster, other
        finally:
            cluster.shutdown()


def nodes_with_a_judge() -> int:
    """Of the cluster that this process has started."""
    nodes = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cmdline").read_bytes() != b"kvet\0judge\0":
                continue
            variables = (process / "environ").read_text(errors="replace").split("\0")
            if f"RAY_TMPDIR={os.environ['RAY_TMPDIR']}" in variables:
                nodes |= {entry for entry in variables if entry.startswith("RAY_RAYLET_PID=")}
    return len(nodes)


def kill_node(words: Words, out: Path) -> None:
    """Run it by `in_isolation`. The nodes see neither the store nor the sources in its folder."""
    with two_nodes() as (cluster, other):
        folder, only_here = out.parent, out.parent / "disk"
        view = ["bwrap", "--dev-bind", "/", "/", "--bind", str(folder), str(only_here), "--"]
        moved = [str(word).replace(str(folder), str(only_here)) for word in words]
        audit = start_audit([*moved, "--ray", cluster.address], only_here / out.name, view)
        while audit.poll() is None and nodes_with_a_judge() < 2:
            time.sleep(0.05)
        await_results(audit, out, 6)
        before = stored(out)
        assert audit.poll() is None, finish(audit)
        assert nodes_with_a_judge() == 2
        cluster.remove_node(other, allow_graceful=False)
        finish(audit)
        assert before.items() <= stored(out).items()


def in_isolation(scenario: str, words: Words, out: Path) -> None:
    (disk := out.parent / "disk").mkdir(exist_ok=True)
    command = [*isolated("--size", SMALL_DISK_BYTES, "--tmpfs", disk), sys.executable, __file__]
    task = json.dumps([scenario, [*map(str, words)], str(out)])
    subprocess.run([*command, "--inside", task], check=True, timeout=7200)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    arguments, words = parser.parse_known_args()
    if arguments.inside:
        scenario, words, out = json.loads(arguments.inside)
        {"disk": fill_disk, "node": kill_node}[scenario](words, Path(out))
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = words or [write_rows(folder / "t.jsonl", quick_rows(6 * arguments.kills)), *QUICK]
        finish(start_audit(words, folder / "calm"))
        calm = without_times(stored(folder / "calm"))
        for title, disturb in {
            f"{arguments.kills} kills": lambda out: kill_at_random(words, out, arguments.kills),
            "a Ray node killed": lambda out: in_isolation("node", words, out),
            "a full disk": lambda out: in_isolation("disk", words, out),
        }.items():
            disturb(folder / title)
            results = without_times(stored(folder / title))
            same = sum(results.get(key) == result for key, result in calm.items())
            print(f"{title}: none lost, and {same} of {len(calm)} results equal", flush=True)


if __name__ == "__main__":
    main()
