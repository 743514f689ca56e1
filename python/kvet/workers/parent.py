"""`python -m kvet.workers.parent ROLE [LIBRARIES]`: imports once, and forks a worker on request.

It runs no user's code, and leaves each worker nothing of the last. In a sandbox it is process 1,
which a worker can neither signal nor trace. src/worker/nursery.cpp is the other end.
"""

import contextlib
import ctypes
import os
import resource
import select
import shutil
import signal
import socket
import struct
import sys
import tempfile
from pathlib import Path

from kvet.workers.__main__ import Maker, import_worker, serve
from kvet.workers.channel import DESCRIPTOR

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_SCRATCH = ("/tmp", "/dev/shm")
_IS_CONFINED = os.getpid() == 1
_prctl = ctypes.CDLL(None).prctl


def _lent_descriptors(control: socket.socket) -> list[int]:
    """The next worker's output and socket."""
    while True:
        word, lent, _, _ = socket.recv_fds(control, 1, 2)
        if not word:
            os._exit(0)
        if lent:
            return lent


def _print_to(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)


def _scratch_files() -> dict[str, tuple[int, ...]]:
    """Leaves out what is mounted there, which is read-only."""
    files: dict[str, tuple[int, ...]] = {}
    for root in _SCRATCH if _IS_CONFINED else ():
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in folders if not os.path.ismount(f"{folder}/{name}")]
            files[folder] = (os.lstat(folder).st_mode,)
            for path in (f"{folder}/{name}" for name in names):
                status = os.lstat(path)
                files[path] = (status.st_mode, status.st_ctime_ns)
    return files


def _heritage() -> object:
    """What a worker could change for those after it."""
    limits = [resource.getrlimit(getattr(resource, n)) for n in dir(resource) if "RLIMIT_" in n]
    shared = [path.read_text() for path in Path("/proc/sysvipc").glob("*") if _IS_CONFINED]
    scheduling = os.getpriority(os.PRIO_PROCESS, 0), os.sched_getaffinity(0)
    return _scratch_files(), limits, shared, scheduling


def _remove_all_but(kept: dict[str, tuple[int, ...]]) -> None:
    for folder in filter(os.path.isdir, kept):
        for entry in os.scandir(folder):
            if entry.path not in kept and not os.path.ismount(entry.path):
                (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)


def _end_descendants(worker: int) -> int:
    """Gives the worker's exit code, which is negative for a signal."""
    for target in (-1,) if _IS_CONFINED else (-worker, worker):
        with contextlib.suppress(ProcessLookupError):
            os.kill(target, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    with contextlib.suppress(ChildProcessError):
        while _IS_CONFINED:
            os.wait()
    return code


def _become_worker(role: str, make: Maker, lent: list[int], home: str) -> None:
    try:
        os.setsid()
        _prctl(_PR_SET_DUMPABLE, 1)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        _print_to(lent[0])
        os.dup2(lent[1], DESCRIPTOR)  # in the place of the parent's own
        for descriptor in lent:
            os.close(descriptor)
        os.chdir(home)
        os.environ.update(HOME=home, TMPDIR=home)
        tempfile.tempdir = None
        serve(role, make)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


def _await_end(control: socket.socket, worker: int) -> None:
    """Of the worker, or of the judge's need for it."""
    while not os.waitid(os.P_PID, worker, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if select.select([control], [], [], 0.02)[0]:
            return


def main(role: str, *libraries: str) -> None:
    control = socket.socket(fileno=DESCRIPTOR)
    lent = _lent_descriptors(control)
    nowhere = os.dup(1)
    _print_to(lent[0])  # so that the first worker can say why an import failed
    make = import_worker(role, *libraries, is_for_many=True)
    _print_to(nowhere)
    os.close(nowhere)
    _prctl(_PR_SET_DUMPABLE, 0)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
    files, heritage = _scratch_files(), _heritage()
    while True:
        home = _SCRATCH[0] if _IS_CONFINED else tempfile.mkdtemp()
        if (worker := os.fork()) == 0:
            control.detach()
            _become_worker(role, make, lent, home)
        for descriptor in lent:
            os.close(descriptor)
        _await_end(control, worker)
        code = _end_descendants(worker)
        try:
            _remove_all_but(files) if _IS_CONFINED else shutil.rmtree(home)
            is_clean = _heritage() == heritage
        except (OSError, RecursionError):
            is_clean = False
        control.send(struct.pack("3i", max(code, 0), max(-code, 0), is_clean))
        lent = _lent_descriptors(control)


if __name__ == "__main__":
    main(*sys.argv[1:])
