"""How to start the C++ program."""

import os
import sys

PATH = os.path.join(os.path.dirname(__file__), "bin", "kvet")


def environment() -> dict[str, str]:
    """It tells the program which Python has PyTorch."""
    return {**os.environ, "KVET_PYTHON": sys.executable}
