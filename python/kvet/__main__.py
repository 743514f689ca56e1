"""The `kvet` command: hands over to the C++ program."""

import os
import sys

from kvet import program


def main() -> None:
    os.execve(program.PATH, ["kvet", *sys.argv[1:]], program.environment())


if __name__ == "__main__":
    main()
