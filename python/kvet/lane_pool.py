"""Lends lanes to threads."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator

from kvet.errors import SetupError
from kvet.lane import Lane


class LanePool:
    def __init__(self, start: Callable[[], Lane], size: int) -> None:
        self._start = start
        self._places = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._idle: dict[Lane, str] = {}  # with the topic that each had last
        self._busy: set[Lane] = set()
        self._owner = os.getpid()
        self._is_closed = False

    @contextlib.contextmanager
    def lend(self, topic: str) -> Iterator[Lane]:
        """Prefers a lane that last had this topic. One whose use raises is ended."""
        with self._places:
            lane = self._take_idle(topic) or self._start()
            try:
                with self._lock:
                    self._check_open()
                    self._busy.add(lane)
                yield lane
                with self._lock:
                    self._check_open()
                    self._busy.remove(lane)
                    self._idle[lane] = topic
            except BaseException:
                with self._lock:
                    self._busy.discard(lane)
                lane.close()
                raise

    def close(self) -> None:
        if os.getpid() != self._owner:
            return
        with self._lock:
            self._is_closed = True
            idle, self._idle = self._idle, {}
            for lane in (*idle, *self._busy):
                lane.hang_up()
        for lane in idle:
            lane.close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise SetupError("this Verifier is closed")

    def _take_idle(self, topic: str) -> Lane | None:
        with self._lock:
            self._check_open()
            lane = max(self._idle, key=lambda idle: self._idle[idle] == topic, default=None)
            if lane is not None:
                del self._idle[lane]
            return lane
