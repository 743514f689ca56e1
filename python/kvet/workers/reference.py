"""The reference worker: draws a problem's inputs and computes what the outputs should be."""

import contextlib
import copy
import pickle
from collections.abc import Callable
from typing import Any

import torch

from kvet.workers import cost, user_code
from kvet.workers.channel import Json, Message
from kvet.workers.host_only import HostOnly
from kvet.workers.problem_source import ProblemSource
from kvet.workers.quick_meta import quick_meta
from kvet.workers.tensors import (
    dtype_name,
    encode_outputs,
    map_tensors,
    parameter_sums,
    seed_all,
    tensors_in,
)
from kvet.workers.variation import jitter, vary

Change = Callable[[torch.Tensor], torch.Tensor]


def _to_fp64(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.float64, copy=True) if tensor.is_floating_point() else tensor.clone()


def _parameters(model: Any) -> list[torch.nn.Parameter]:
    return list(model.parameters()) if isinstance(model, torch.nn.Module) else []


def _copy_of(model: Any, parameters: list[Any], change: Change = torch.clone) -> Any:
    """A model with the same state, passed through `change`, and with the given parameters."""
    memo = {id(old): new for old, new in zip(_parameters(model), parameters, strict=True)}
    for module in model.modules() if isinstance(model, torch.nn.Module) else [model]:
        for tensor in tensors_in(list(vars(module).values())):
            if id(tensor) not in memo:
                memo[id(tensor)] = change(tensor)
    return copy.deepcopy(model, memo)


def _changed(model: Any, change: Change) -> list[torch.nn.Parameter]:
    return [torch.nn.Parameter(change(p), requires_grad=False) for p in _parameters(model)]


class Reference:
    """Some models keep state between calls, so every run of a case starts from one snapshot."""

    def __init__(self) -> None:
        torch.set_grad_enabled(False)
        self._path = ""
        self._model: Any = None
        self._snapshot: Any = None
        self._fp64_parameters: list[torch.nn.Parameter] | None = None
        self._modes = contextlib.ExitStack()

    def explain(self, error: BaseException) -> Json:
        return {"error": user_code.describe(error, self._path)}

    def parse(self, path: str, settings: dict[str, str]) -> Message:
        self._path = path
        self._source = ProblemSource(path, settings)
        if "cuda" in self._source.text:
            self._modes.enter_context(HostOnly())
        fields = ("names", "value", "in_inputs", "in_constructor")
        sizes = [{name: getattr(size, name) for name in fields} for size in self._source.sizes]
        return Message({"sizes": sizes, "defines": user_code.defined_names(self._source.tree)})

    def load(self) -> Message:
        with quick_meta(), torch.device("meta"), contextlib.suppress(Exception):
            return self._callables(self._source.execute())
        return self._callables(self._source.execute())

    def seeds(self, seed: int, count: int) -> Message:
        """The seeds that KernelBench's check gives its trials."""
        seed_all(seed)
        return Message({"seeds": [torch.randint(0, 2**32 - 1, (1,)).item() for _ in range(count)]})

    def measure(self, sizes: list[int], operator_limit: int) -> Message:
        problem: dict[str, Any] = {}

        def draw() -> list[Any]:
            problem.update(self._source.execute(sizes))
            return list(problem["get_inputs"]())

        def build() -> Any:
            return problem["Model"](*problem["get_init_inputs"]())

        return Message(cost.measure(build, draw, self._path, operator_limit))

    def construct(self, sizes: list[int], seed: int) -> Message:
        self._model = self._snapshot = self._fp64_parameters = None
        seed_all(seed)
        self._problem = self._source.execute(sizes)
        seed_all(seed)
        arguments = self._problem["get_init_inputs"]()
        seed_all(seed)
        self._model = self._problem["Model"](*arguments)
        return Message({"parameter_sums": parameter_sums(self._model)})

    def draw(self, seed: int, variations: list[Json]) -> Message:
        """Input i gets variation i, counted round. Also runs the reference as it is written."""
        self._seed = seed
        self._snapshot = _copy_of(self._model, _parameters(self._model))
        seed_all(seed)
        self._inputs = [
            vary(value, **variations[index % len(variations)])
            for index, value in enumerate(self._problem["get_inputs"]())
        ]
        blobs = [memoryview(pickle.dumps(self._inputs))]
        seed_all(seed)
        state = torch.get_rng_state()
        outputs = encode_outputs(self._model(*map_tensors(torch.clone, self._inputs)), blobs)
        body = {
            "outputs": outputs,
            "input_count": len(self._inputs),
            "input_dtypes": [dtype_name(tensor) for tensor in tensors_in(self._inputs)],
            "uses_randomness": not torch.equal(state, torch.get_rng_state()),
        }
        return Message(body, blobs)

    def undo(self) -> Message:
        self._model = self._snapshot
        return Message({})

    def rerun_in_fp64(self) -> Message:
        if self._fp64_parameters is None:
            self._fp64_parameters = _changed(self._model, _to_fp64)
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)
        try:
            return self._rerun(self._fp64_parameters, _to_fp64, self._seed)
        finally:
            torch.set_default_dtype(default)

    def rerun_jittered(self, steps: float, seed: int) -> Message:
        generator = torch.Generator().manual_seed(seed)

        def change(tensor: torch.Tensor) -> torch.Tensor:
            return jitter(tensor, steps, generator)

        return self._rerun(_changed(self._model, change), change, self._seed)

    def rerun_reseeded(self) -> Message:
        return self._rerun(_parameters(self._model), torch.clone, self._seed + 1)

    def _rerun(self, parameters: Any, change: Change, seed: int) -> Message:
        model = _copy_of(self._snapshot, parameters, change)
        inputs = map_tensors(change, self._inputs)
        seed_all(seed)
        blobs: list[memoryview] = []
        return Message({"outputs": encode_outputs(model(*inputs), blobs)}, blobs)

    @staticmethod
    def _callables(namespace: dict[str, Any]) -> Message:
        return Message({"defines": [name for name, value in namespace.items() if callable(value)]})
