"""The `kvet` command: hands over to the C++ program, telling it which Python has PyTorch."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "kvet"
    os.execve(program, ["kvet", *sys.argv[1:]], {**os.environ, "KVET_PYTHON": sys.executable})


if __name__ == "__main__":
    main()
