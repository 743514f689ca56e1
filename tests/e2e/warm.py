"""Runs kvet with workers that are forked from processes which have imported PyTorch already.

Importing it twice is most of a small verification. kvet is given this file as its Python, and must
run with --no-sandbox; tests of the sandbox and of its limits start real workers instead.
"""

import contextlib
import json
import os
import select
import signal
import socket
import sys

WORKER = ["-P", "-u", "-m", "kvet.workers"]
DESCRIPTORS = [1, 2, 3]


def stand_in(folder, arguments):
    """In the place of Python: lends a worker's descriptors to a fork, and lives as long as it."""
    if arguments[: len(WORKER)] != WORKER:
        os.execv(sys.executable, [sys.executable, *arguments])
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(f"{folder}/{arguments[len(WORKER)]}")
        socket.send_fds(server, [json.dumps([os.getcwd(), dict(os.environ)]).encode()], DESCRIPTORS)
        os.close(3)
        server.recv(1)


def run_fork(client, role, make):
    from kvet.workers.__main__ import serve

    message, lent, _, _ = socket.recv_fds(client, 1 << 16, len(DESCRIPTORS))
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if (worker := os.fork()) == 0:
        for own, given in zip(DESCRIPTORS, lent, strict=True):
            os.dup2(given, own)
        folder, environment = json.loads(message)
        os.chdir(folder)
        os.environ.update(environment)
        serve(role, make)
    for given in lent:
        os.close(given)
    select.select([client, os.pidfd_open(worker)], [], [])
    os.killpg(0, signal.SIGKILL)


def fork_on_request(listener, role, *libraries):
    from kvet.workers.__main__ import import_worker

    make = import_worker(role, *libraries)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if os.fork() == 0:
                try:
                    run_fork(client, role, make)
                finally:
                    os._exit(1)


@contextlib.contextmanager
def warm_kvet(device_libraries):
    """Gives the command that runs kvet so."""
    import subprocess
    import tempfile
    from pathlib import Path

    package = Path(device_libraries[0]).parents[1]
    # As in src/verify/launcher.cpp.
    environment = {
        **os.environ,
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "OMP_WAIT_POLICY": "PASSIVE",
        "OPENBLAS_NUM_THREADS": "1",
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as servers:
        for role, *libraries in (["reference"], ["candidate", *device_libraries]):
            with socket.create_server(f"{folder}/{role}", family=socket.AF_UNIX) as listener:
                command = [sys.executable, "-P", "-u", __file__, str(listener.fileno()), role]
                server = subprocess.Popen(
                    command + libraries,
                    stdin=subprocess.PIPE,
                    pass_fds=[listener.fileno()],
                    env=environment,
                )
            servers.enter_context(server)
        python = Path(folder, "python")
        python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{__file__}" "{folder}" "$@"\n')
        python.chmod(0o755)
        yield ["env", f"KVET_PYTHON={python}", str(package / "bin" / "kvet")]


if __name__ == "__main__":
    if sys.argv[1].isdigit():
        os.dup2(int(sys.argv[1]), 100)
        os.close(int(sys.argv[1]))
        os.dup2(0, 3)  # keeps the worker's number free of other uses
        fork_on_request(socket.socket(fileno=100), *sys.argv[2:])
    else:
        stand_in(sys.argv[1], sys.argv[2:])
