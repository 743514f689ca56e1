"""Runs kvet's lanes on Ray. src/cluster/ray_crew.cpp is the other end."""

import os
import site
from pathlib import Path

OWN_HOME = "KVET_OWN_HOME"


def private_cluster_environment(home: Path) -> dict[str, str]:
    """For a cluster that listens on loopback alone, and calls no other address.

    Even with usage reports off, Ray asks the clouds' metadata services which of them it runs on,
    unless its home folder has this file. Lanes get the user's own home back.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        OWN_HOME: os.environ.get(OWN_HOME) or os.path.expanduser("~"),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
