"""The client of a command that serves its descriptor 3, as src/cluster/lane.h describes."""

import contextlib
import os
import signal
import socket
import time
from collections.abc import Sequence

from kvet import program
from kvet.workers.channel import DESCRIPTOR, Client, Message

_SECONDS_TO_END = 15


class LaneLost(Exception):
    def __init__(self, why: str, code: int) -> None:
        super().__init__(why, code)
        self.why, self.code = why, code


class Lane:
    def __init__(
        self, words: Sequence[str], is_quiet: bool = False, gpu: int | None = None
    ) -> None:
        """If `is_quiet`, what it prints is kept for the message of LaneLost."""
        self._socket, far_end = socket.socketpair()
        self._channel = Client(self._socket)
        self._output = os.memfd_create("output") if is_quiet else os.dup(2)
        self._is_quiet = is_quiet
        self._code: int | None = None
        with far_end:
            self._id = os.posix_spawn(
                program.PATH,
                ["kvet", *words],
                program.environment(gpu),
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, self._output, 1),
                    (os.POSIX_SPAWN_DUP2, self._output, 2),
                    (os.POSIX_SPAWN_DUP2, far_end.fileno(), DESCRIPTOR),
                    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                ],
                setsid=True,  # Ctrl-C at a prompt is not meant for it
                setsigmask=[],
            )

    def ask(self, request: Message) -> Message:
        try:
            self._channel.send(request)
            return self._channel.receive()
        except OSError:
            said = os.pread(self._output, 1 << 16, 0) if self._is_quiet else b""
            code = self.close()
            why = said.decode(errors="replace").strip().removeprefix("kvet: ")
            raise LaneLost(why or f"kvet's process ended with status {code}", code) from None

    def hang_up(self) -> None:
        """From any thread. It ends the request that is under way."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> int:
        """Gives its exit code."""
        if self._code is not None:
            return self._code
        self.hang_up()
        self._channel.close()
        os.close(self._output)
        end = time.monotonic() + _SECONDS_TO_END
        self._code = 0
        with contextlib.suppress(ChildProcessError):  # the program may reap its children itself
            while not (ended := os.waitpid(self._id, os.WNOHANG))[0]:
                if time.monotonic() > end:
                    os.kill(self._id, signal.SIGKILL)
                time.sleep(0.005)
            self._code = os.waitstatus_to_exitcode(ended[1])
        return self._code
