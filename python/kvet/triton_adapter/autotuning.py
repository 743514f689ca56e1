"""Lets the judge pick the winner of each autotuner, since time means nothing on a virtual GPU."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import triton.testing
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError

from kvet.triton_adapter.imports import wrap
from kvet.triton_adapter.state import TIMED_CHOICE, Choice, State

# An autotuner passes over a configuration that raises one of these.
_UNFIT = (OutOfResources, CompileTimeAssertionFailure, PTXASError)


class _Decided(dict[object, Any]):
    """An autotuner's cache, with one answer for every key."""

    def __init__(self, config: Any) -> None:
        self._config = config

    def __contains__(self, key: object) -> bool:
        return True

    def __missing__(self, key: object) -> Any:
        return self.setdefault(key, self._config)


def text_of(config: Any) -> str:
    if not hasattr(config, "all_kwargs"):  # Triton will raise, and the solution is to blame
        return repr(config)
    settings = config.all_kwargs().items()
    return ", ".join(f"{k}={v}" for k, v in settings if (k, v) != ("num_ctas", 1))


def preferred_first(state: State, configs: Sequence[Any]) -> list[Any]:
    start = state.tuning.choice % len(configs)
    return [*configs[start:], *configs[:start]]


def _offer(tuner: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[list[Any], Choice]:
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    configs = list(tuner.prune_configs(kwargs))
    return configs, Choice(tuner.base_fn.__name__, [text_of(config) for config in configs])


def _run_as_tuned(state: State, run: Callable[[], Any], tuner: Any, *given: Any) -> Any:
    """A later call, which only looks the winner up."""
    configs, choice = _offer(tuner, *given)
    refusals = []
    try:
        for config in preferred_first(state, configs):
            tuner.cache, choice.chosen = _Decided(config), text_of(config)
            try:
                return run()
            except _UNFIT as refusal:
                refusals.append(refusal)
                choice.unfit.append(choice.chosen)
        choice.chosen = choice.unfit[0]
        raise refusals[0]
    finally:
        tuner.cache = {}
        state.note_choice(choice)


def _run_with_timing(state: State, run: Callable[[], Any], tuner: Any, *given: Any) -> Any:
    """A first call: Triton runs each configuration between its hooks, and then the winner."""
    configs, choice = _offer(tuner, *given)
    ranked = preferred_first(state, configs)
    timings: list[float] = []

    def bench(*args: Any, config: Any, **kwargs: Any) -> list[float]:
        is_wanted = len(timings) < state.tuning.timed or config == ranked[0]
        time = math.inf
        if is_wanted or min(timings) == math.inf:
            choice.chosen = text_of(config)
            if type(tuner)._bench(tuner, *args, config=config, **kwargs)[0] == math.inf:
                choice.unfit.append(choice.chosen)
            else:
                time = 1.0 + (ranked.index(config) if config in ranked else len(ranked))
        timings.append(time)
        return [time] * 3

    tuner.cache_results = False
    tuner._bench, tuner.do_bench = bench, lambda call, quantiles: [_time_of(state, call)]
    try:
        result = run()
        choice.chosen = text_of(tuner.best_config)
        return result
    finally:
        state.note_choice(choice)


def _time_of(state: State, function: Callable[[], object]) -> float:
    """The same on any machine. A solution that races its kernel against PyTorch keeps the first."""
    launches = state.launch_count
    function()
    return 1.0 if state.launch_count > launches else 2.0


def install(state: State) -> None:
    @wrap(Autotuner, "run")
    def _(original: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        def run() -> Any:
            return original(tuner, *args, **kwargs)

        if len(tuner.configs) < 2 or not state.picks_winners:
            return run()
        way = _run_with_timing if state.tuning.timed else _run_as_tuned
        return way(state, run, tuner, args, kwargs)

    def bench(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if not state.picks_winners:
            return original(*args, **kwargs)
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        state.remarks.add(TIMED_CHOICE)
        time = _time_of(state, given["fn"])
        count = len(given.get("quantiles") or ())
        return [time] * max(count, 1) if count > 1 or given.get("return_mode") == "all" else time

    for name in dir(triton.testing):
        if name.startswith("do_bench"):
            wrap(triton.testing, name)(bench)
