"""The client of `kvet serve`, which src/cli/serve.cpp describes."""

import atexit
import contextlib
import itertools
import json
import subprocess
import threading
from typing import Any

from kvet import program
from kvet.errors import InputError, SetupError

_SECONDS_TO_END = 2


class Server:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [program.PATH, "serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=program.environment(),
            start_new_session=True,  # Ctrl-C at a prompt is not meant for it
        )
        self._ids = itertools.count()
        self._lock = threading.Lock()
        atexit.register(self.close)

    def ask(self, request: str, **fields: object) -> dict[str, Any]:
        __tracebackhide__ = True
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None and replies is not None
        with self._lock, contextlib.suppress(BrokenPipeError):
            number = next(self._ids)
            given = {name: value for name, value in fields.items() if value is not None}
            text = json.dumps(
                {"request": request, "id": number, **given}, ensure_ascii=False, default=str
            )
            requests.write(text.encode(errors="replace") + b"\n")
            requests.flush()
            # The reply to a request that was interrupted comes first.
            for reply in map(json.loads, replies):
                if reply["id"] != number:
                    continue
                if "refusal" in reply:
                    raise (InputError if reply.get("bad_input") else SetupError)(reply["refusal"])
                return dict(reply)
        raise SetupError(f"kvet's server has ended, with status {self._process.wait()}")

    def close(self) -> None:
        atexit.unregister(self.close)
        try:
            self._process.communicate(timeout=_SECONDS_TO_END)
        except subprocess.TimeoutExpired:  # it is in a build that nobody waits for
            self._process.terminate()
