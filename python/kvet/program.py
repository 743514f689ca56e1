"""How to start the C++ program."""

import os
import sys

PATH = os.path.join(os.path.dirname(__file__), "bin", "kvet")


def environment(gpu: int | None = None) -> dict[str, str]:
    """It tells the program which Python has PyTorch, and which of the visible GPUs to use."""
    variables = {**os.environ, "KVET_PYTHON": sys.executable}
    if gpu is not None:
        visible = variables.get("CUDA_VISIBLE_DEVICES")
        chosen = [str(gpu)] if visible is None else visible.split(",")[gpu : gpu + 1]
        variables["CUDA_VISIBLE_DEVICES"] = "".join(chosen)
    return variables
