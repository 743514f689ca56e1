"""`kvet.Verifier`, a client of the judges that src/audit/judge.h describes."""

import functools
import json
import os
import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal, Self

from kvet.errors import InputError, SetupError
from kvet.lane import Lane, LaneLost
from kvet.lane_pool import LanePool
from kvet.options import StrPath, option_words, terms_words
from kvet.result import Result, Verdict
from kvet.workers.channel import Json, Message

_REWARDS: Mapping[Verdict, float] = {
    "pass": 1.0,
    "fragile": 0.5,
    "broken": 0.0,
    "inconclusive": 0.0,
}
_EXIT_BAD_INPUT = 2
_ATTEMPTS = 2
_MEMORY_OF_A_WORKER = 3 << 30


@dataclass(frozen=True, kw_only=True)
class Judgement:
    verdict: Verdict
    reward: float
    feedback: str  # the report that `kvet verify` would print
    compiled: bool = False
    result: Result | None = field(default=None, repr=False)  # None if no gate could run
    bench: Json | None = field(default=None, repr=False)  # what `kvet bench --json` would print
    ms: float | None = None
    speedup: float | None = None


def _workers_that_fit() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    return max(1, min(len(os.sched_getaffinity(0)), memory // _MEMORY_OF_A_WORKER))


def _source(role: str, text: object) -> memoryview:
    if not isinstance(text, str):
        raise InputError(f"the {role} must be its source, as a str, and is a {type(text).__name__}")
    return memoryview(text.encode(errors="surrogatepass"))


def _check_accepted(reply: Json) -> None:
    if "refusal" in reply:
        raise (InputError if reply.get("bad_input") else SetupError)(reply["refusal"])


def _start_judge(words: list[str], gpu: int | None) -> Lane:
    lane = Lane(["judge", *words], is_quiet=True, gpu=gpu)
    try:
        _check_accepted(lane.ask(Message({"request": "start"})).body)
    except LaneLost as lost:
        error = InputError if lost.code == _EXIT_BAD_INPUT else SetupError
        raise error(lost.why.partition("\nSee `kvet")[0]) from None
    except BaseException:
        lane.close()
        raise
    return lane


class Verifier:
    """Judges source strings, as in a training loop. Threads may share one.

    It keeps up to `workers` processes warm, each of which remembers its last problem's oracle.
    `rewards` replaces the reward of the verdicts that it names. It is given in full if the
    solution's kernels do `own_work` of the arithmetic, and in proportion below that. With `time`, a
    solution that is right is also timed on the GPU with the index `gpu`.
    The rest are options of `kvet audit`.
    """

    def __init__(
        self,
        *,
        workers: int | None = None,
        rewards: Mapping[Verdict, float] | None = None,
        own_work: float = 0.5,
        arch: str | None = None,
        gates: str | Sequence[str] | None = None,
        contract: StrPath | None = None,
        settings: Mapping[str, object] | None = None,
        seed: int | None = None,
        compiler: Literal["auto", "clang", "nvcc"] = "auto",
        device: Literal["auto", "virtual", "cuda"] = "auto",
        gpu: int | None = None,
        time: bool = False,
        timeout: float | None = None,
        deadline: float | None = None,
        memory_limit: float | None = None,
        sandbox: bool = True,
    ) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"workers must be at least 1, and is {workers}")
        if unknown := set(rewards or ()) - set(_REWARDS):
            raise InputError(f"rewards names {unknown.pop()!r}; the verdicts are {[*_REWARDS]}")
        self._rewards = {**_REWARDS, **(rewards or {})}
        if not 0 <= own_work <= 1:
            raise InputError(f"own_work is a share from 0 to 1, and not {own_work}")
        self._own_work = own_work
        self._workers = workers or _workers_that_fit()
        words = terms_words(arch, gates, contract and os.path.abspath(contract), settings)
        words += option_words(
            seed=seed,
            compiler=compiler,
            device=device,
            time=time,
            timeout=timeout,
            deadline=deadline,
            memory_limit=memory_limit,
            no_sandbox=not sandbox,
        )
        self._start = functools.partial(_start_judge, words, gpu)
        self._pools: dict[int, LanePool] = {}
        self._lock = threading.Lock()
        with self._pool().lend(""):  # so that a bad option is refused here
            pass

    def verify(self, problem: str, solution: str) -> Judgement:
        """Raises InputError for a bad problem. Whatever the solution is, it gets a judgement."""
        files = {"problem": {"problem.py": 0}, "solution": {"solution.py": 1}}
        sources = [_source("problem", problem), _source("solution", solution)]
        for _ in range(_ATTEMPTS):
            try:
                with self._pool().lend(problem) as lane:
                    reply = lane.ask(Message({"request": "judge", **files}, sources))
            except LaneLost as lost:
                why = lost.why
                continue
            if reply.body.get("of_solution"):
                return self._without_result("broken", reply.body["refusal"])
            if "outcome" in reply.body:
                return self._judgement(reply.body["outcome"], json.loads(bytes(reply.blobs[0])))
            if reply.body.get("bad_input") or reply.body.get("disk_full"):
                _check_accepted(reply.body)
            why = reply.body["refusal"]
        return self._without_result("inconclusive", why)

    __call__ = verify

    def verify_many(self, pairs: Iterable[tuple[str, str]]) -> list[Judgement]:
        """Judges problems and solutions on all workers, and keeps their order."""
        threads = ThreadPoolExecutor(self._workers)
        try:
            return [*threads.map(lambda pair: self.verify(*pair), pairs)]
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        """Ends the workers, and whatever they are judging."""
        self._pool().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # A copy, like a forked process, starts workers of its own.
    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_pools": {}, "_lock": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _pool(self) -> LanePool:
        with self._lock:
            if os.getpid() not in self._pools:
                pool = self._pools[os.getpid()] = LanePool(self._start, self._workers)
                weakref.finalize(self, pool.close)
            return self._pools[os.getpid()]

    def _without_result(self, verdict: Verdict, why: str) -> Judgement:
        feedback = f"{verdict.upper()}  {why}"
        return Judgement(verdict=verdict, reward=self._rewards[verdict], feedback=feedback)

    def _judgement(self, outcome: Json, details: Json) -> Judgement:
        verdict = outcome["verdict"]
        result = Result._from_report(details["result"], details["text"], passed=verdict == "pass")
        reward, feedback = self._rewards[verdict], str(result)
        own = 1 - (result.json["pytorch_share"] or 0)
        if verdict in ("pass", "fragile") and own < self._own_work:
            # Else PyTorch's answer, with a kernel that merely touches it, would earn as much.
            nothing = self._rewards["broken"]
            reward = nothing + (reward - nothing) * own / self._own_work
            feedback += f"\n\nIts kernels do {own:.0%} of the arithmetic, and PyTorch the rest."
            feedback += f" The full reward needs {self._own_work:.0%}."
        return Judgement(
            verdict=verdict,
            reward=reward,
            feedback=feedback,
            compiled=outcome["compiled"],
            result=result,
            bench=details.get("bench"),
            ms=outcome["ms"] or None,
            speedup=outcome["speedup"] or None,
        )
