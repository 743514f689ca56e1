"""What runs on a node."""

import os

from kvet.cluster import OWN_HOME
from kvet.lane import Lane, LaneLost
from kvet.workers.channel import Json, Message


class LaneActor:
    def __init__(self, command: str) -> None:
        if OWN_HOME in os.environ:
            os.environ["HOME"] = os.environ[OWN_HOME]
        self._lane = Lane([command])

    def is_up(self) -> bool:
        return True

    def ask(self, body: Json, blobs: list[bytes]) -> tuple[Json, list[bytes]] | str:
        """A string says why the lane is lost."""
        try:
            reply = self._lane.ask(Message(body, [memoryview(blob) for blob in blobs]))
        except LaneLost as lost:
            return lost.why
        return reply.body, [*map(bytes, reply.blobs)]
