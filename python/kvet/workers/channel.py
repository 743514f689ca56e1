"""The worker's end of the protocol in src/worker/protocol.h."""

import contextlib
import json
import os
import socket
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

DESCRIPTOR = 3
_LENGTH = struct.Struct("<Q")

Json = dict[str, Any]


@dataclass
class Message:
    body: Json
    blobs: Sequence[memoryview] = field(default_factory=list)


class Worker(Protocol):
    def explain(self, error: BaseException) -> Json:
        """The reply to a request that raised."""


class Channel:
    def __init__(self, given: socket.socket | None = None) -> None:
        self._socket = given or socket.socket(fileno=DESCRIPTOR)
        self._socket.set_inheritable(False)
        self._reader = self._socket.makefile("rb")

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def send(self, message: Message) -> None:
        text = json.dumps({**message.body, "blobs": [blob.nbytes for blob in message.blobs]})
        self._socket.sendall(_LENGTH.pack(len(text)) + text.encode())
        for blob in message.blobs:
            self._socket.sendall(blob)

    def receive(self) -> Message:
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        body = json.loads(self._read(length))
        return Message(body, [memoryview(self._read(size)) for size in body.pop("blobs")])

    def serve(self, worker: Worker) -> None:
        """Answers each request with the worker's method of that name, until the judge leaves."""
        while True:
            request = self.receive()
            method = getattr(worker, request.body.pop("request"))
            try:
                reply = method(*request.blobs, **request.body)
            except BaseException as error:  # user code may call sys.exit
                reply = Message(worker.explain(error))
            self.send(reply)

    def exit_if_closed(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if not self._socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                os._exit(0)

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            self._on_closed()
        return data

    def _on_closed(self) -> None:
        os._exit(0)


class Client(Channel):
    """An end that outlives the other."""

    def _on_closed(self) -> None:
        raise ConnectionResetError
