"""Keeps an actor for each lane, and carries messages between those and the coordinator."""

import itertools
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import ray

from kvet.cluster.actor import LaneActor
from kvet.workers.channel import Channel, Json, Message

_SECONDS_BETWEEN_COUNTS = 5


class Bridge:
    """Other threads only queue steps, which `serve` takes one at a time."""

    def __init__(self, channel: Channel, staffing: Json) -> None:
        self._channel = channel
        self._staffing = staffing
        self._needs = {"num_cpus": 1, "num_gpus": int(staffing["needs_gpu"])}
        self._kind: Any = ray.remote(LaneActor)
        self._actors: dict[int, Any] = {}
        self._numbers = itertools.count()
        self._steps: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._next_count = 0.0
        self._is_done = False

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while not self._is_done:
            if time.monotonic() > self._next_count:
                self._hire()
            try:
                step = self._steps.get(timeout=1)
            except queue.Empty:
                continue
            step()

    def _listen(self) -> None:
        try:
            while True:
                self._steps.put(partial(self._forward, self._channel.receive()))
        except ConnectionError:
            self._is_done = True
            self._steps.put(lambda: None)

    def _hire(self) -> None:
        """Nodes come and go. An actor that fits on none waits, which an autoscaler can see."""
        self._next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS
        resources = ray.cluster_resources()
        room = int(resources.get("GPU" if self._staffing["needs_gpu"] else "CPU", 0))
        wanted = min(self._staffing["lanes"] or max(room, 1), self._staffing["most_lanes"])
        while len(self._actors) < wanted:
            lane = next(self._numbers)
            kind = self._kind.options(**self._needs, scheduling_strategy="SPREAD")
            self._actors[lane] = kind.remote(self._staffing["command"])
            self._await(lane, self._actors[lane].is_up.remote())

    def _forward(self, request: Message) -> None:
        lane = request.body["lane"]
        if actor := self._actors.get(lane):
            self._await(lane, actor.ask.remote(request.body["body"], [*map(bytes, request.blobs)]))

    def _await(self, lane: int, reference: Any) -> None:
        reference.future().add_done_callback(
            lambda future: self._steps.put(partial(self._report, lane, future, reference))
        )

    def _report(self, lane: int, future: Future[Any], _kept_alive: Any) -> None:
        error = future.exception()
        answer = f"Ray says: {error}" if error else future.result()
        if isinstance(answer, str):
            ray.kill(self._actors.pop(lane))
            self._next_count = 0
            self._channel.send(Message({"lane": lane, "lost": answer}))
        elif answer is True:
            self._channel.send(Message({"lane": lane}))
        else:
            body, blobs = answer
            self._channel.send(
                Message({"lane": lane, "body": body}, [memoryview(blob) for blob in blobs])
            )
