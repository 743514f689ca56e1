"""The reference worker: draws a problem's inputs and computes what the outputs should be."""

import contextlib
import copy
import itertools
from collections.abc import Callable
from typing import Any

import torch

from kvet.rounding.limits import TypeLimits
from kvet.rounding.rerun import Leaves, output_leaves, rerun, widening_to
from kvet.tracing.trace import trace
from kvet.workers import cost, model_state, tf32, user_code
from kvet.workers.channel import Json, Message
from kvet.workers.gradients import Differentiation
from kvet.workers.inputs import argument_names, changed_inputs, laid_out, named_tensors
from kvet.workers.placement import Placement
from kvet.workers.problem_source import ProblemSource
from kvet.workers.quick_meta import quick_meta
from kvet.workers.sol_execbench import staged_in
from kvet.workers.tensors import (
    comparable,
    dtype_name,
    encode_gradients,
    encode_outputs,
    leaves,
    map_tensors,
    parameter_sums,
    pickled,
    seed_all,
    tensors_in,
)
from kvet.workers.variation import holds_labels, vary

Change = Callable[[torch.Tensor], torch.Tensor]

_MOST_MEASURED_ELEMENTS = 4_000_000


def _parameters(model: Any) -> list[torch.nn.Parameter]:
    return list(model.parameters()) if isinstance(model, torch.nn.Module) else []


def _copy_of(model: Any, parameters: list[Any], change: Change = torch.clone) -> Any:
    """A model with the same state, passed through `change`, and with the given parameters."""
    memo = {id(old): new for old, new in zip(_parameters(model), parameters, strict=True)}
    for module in model.modules() if isinstance(model, torch.nn.Module) else [model]:
        for tensor in tensors_in(list(vars(module).values())):
            if id(tensor) not in memo:
                memo[id(tensor)] = change(tensor.detach())
    return copy.deepcopy(model, memo)


def _changed(model: Any, change: Change) -> list[torch.nn.Parameter]:
    return [torch.nn.Parameter(change(p), requires_grad=False) for p in _parameters(model)]


def _describe_input(name: str, value: Any, is_held: bool) -> Json:
    tensors = tensors_in(value)
    return {
        "name": name,
        "dimensions": max((tensor.dim() for tensor in tensors), default=0),
        "holds_magnitudes": not is_held and not all(map(holds_labels, tensors)),
        "is_float": not is_held and type(value) is float,
    }


class Reference:
    """Some models keep state between calls, so every run of a case starts from one snapshot."""

    def __init__(self, on_card: bool) -> None:
        torch.set_grad_enabled(False)
        self._placement = Placement(on_card)
        self._path = ""
        self._model: Any = None
        self._host_model: Any = None
        self._snapshot: Any = None
        self._wide_model: tuple[str, Any] | None = None
        self._is_stateful: bool | None = None
        self._limits = TypeLimits()
        self._modes = contextlib.ExitStack()

    def explain(self, error: BaseException) -> Json:
        return {"error": user_code.describe(error, self._path)}

    def extract(self, step: str, **facts: Any) -> Message:
        from kvet.extraction.worker import extractor

        return extractor().answer(step, facts)

    def parse(self, path: str, settings: dict[str, str]) -> Message:
        self._path = path
        self._source = ProblemSource(path, settings)
        self._modes.close()  # of an earlier workload
        if "cuda" in self._source.text:
            self._modes.enter_context(self._placement.host_only)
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

        asks_for_cuda = "cuda" in self._source.text
        facts = cost.measure(build, draw, self._path, operator_limit, asks_for_cuda)
        if staged := staged_in(problem):
            # Only real values tell how often a loop over pages runs, and which sizes are valid.
            is_cheap = staged.input_elements <= _MOST_MEASURED_ELEMENTS
            if staged.has_given_indices and is_cheap and facts["computed_elements"] < 1e8:
                seed_all(0)
                facts = cost.measure(build, draw, self._path, operator_limit, asks_for_cuda, "cpu")
            facts["stored_elements"] = max(facts["stored_elements"], staged.input_elements)
        return Message(facts)

    def trace(
        self, path: str, settings: dict[str, str], sizes: list[int], backward: bool, seed: int
    ) -> Message:
        self._path = path
        source = ProblemSource(path, settings)
        return trace(lambda: source.execute(sizes), backward, seed)

    def construct(self, sizes: list[int], seed: int, dtype: str) -> Message:
        self._model = self._host_model = self._snapshot = self._wide_model = None
        seed_all(seed)
        self._problem = self._source.execute(sizes)
        seed_all(seed)
        arguments = self._problem["get_init_inputs"]()
        seed_all(seed)
        self._model = self._host_model = self._problem["Model"](*arguments)
        sums = parameter_sums(self._model)
        self._dtype = getattr(torch, dtype) if dtype else None
        if dtype and isinstance(self._model, torch.nn.Module):
            self._model.to(self._dtype)
        return Message({"parameter_sums": sums})

    def describe_tensors(self) -> Message:
        return Message({"tensors": model_state.describe_tensors(self._model)})

    def redraw(self, keys: dict[str, str]) -> Message:
        model_state.redraw(self._model, keys)
        return Message({})

    def draw(
        self,
        seed: int,
        variations: list[Json],
        ranges: dict[str, list[float]],
        usual: bool,
        forward_seed: int,
    ) -> Message:
        """Input i gets variation i, counted round."""
        self._placement.begin_case()
        self._seed = forward_seed
        self._layouts = [variation["layout"] for variation in variations]
        seed_all(seed)
        staged = staged_in(self._problem)
        drawn = staged.inputs(usual) if staged else list(self._problem["get_inputs"]())
        held = staged.held_inputs - ranges.keys() if staged else set()
        names = argument_names(self._model, len(drawn))
        self._inputs = self._host_inputs = [
            vary(value, variation, ranges.get(name), self._dtype, name in held)
            for name, value, variation in zip(names, drawn, itertools.cycle(variations))
        ]
        body = {
            "inputs": list(map(_describe_input, names, drawn, [name in held for name in names])),
            "input_dtypes": [dtype_name(tensor) for tensor in tensors_in(self._inputs)],
        }
        return Message(body, [pickled(self._inputs)])

    def draws_alike(self, **draw: Any) -> Message:
        def drawn() -> list[object]:
            self.draw(**draw)
            return [comparable(leaf) for _, leaf in leaves(self._inputs)]

        return Message({"is_alike": drawn() == drawn()})

    def run(self, backward: bool, watch_state: bool, is_stateful: bool | None) -> Message:
        """Runs the reference as it is written, on the last draw. It finds out what is None."""
        self._is_stateful = is_stateful
        return self._placement.compute(self._move, lambda: self._run(backward, watch_state))

    def rerun(self, dtype: str, noise: dict[str, float], seed: int) -> Message:
        return self._placement.compute(self._move, lambda: self._rerun(dtype, noise, seed))

    def rerun_reseeded(self) -> Message:
        return self._placement.compute(self._move, lambda: self._again(self._snapshot, 1))

    def _move(self, to_card: bool) -> None:
        """The CPU's copies stay, since after a fault nothing comes back from a GPU."""
        if not to_card:
            self._model = self._snapshot = self._host_model
            self._inputs, self._wide_model = self._host_inputs, None
            return
        to_gpu = torch.Tensor.cuda
        if self._model is self._host_model:
            self._model = _copy_of(self._model, _changed(self._model, to_gpu), to_gpu)
        if self._inputs is self._host_inputs:
            self._inputs = map_tensors(to_gpu, self._inputs)

    def _run(self, backward: bool, watch_state: bool) -> Message:
        self._backward = backward
        self._snapshot = self._model
        if self._is_stateful is not False:
            self._snapshot = _copy_of(self._model, _parameters(self._model))
        inputs = laid_out(map_tensors(torch.clone, self._inputs), self._layouts)
        given = list(named_tensors(self._model, inputs))
        before = model_state.checksums(self._model) if watch_state else None
        seed_all(self._seed)
        random_state = self._placement.random_state()
        self._limits = TypeLimits()
        with self._limits.kept(is_own_run=True):
            reply = self._call(self._model, inputs)
        reply.body["uses_randomness"] = random_state != self._placement.random_state()
        reply.body["changed_inputs"] = changed_inputs(given, tensors_in(self._inputs))
        reply.body["state_changes"] = model_state.changes(self._model, before) if before else {}
        if self._is_stateful is None:
            self._is_stateful = self._has_state(reply)
        reply.body["is_stateful"] = self._is_stateful
        reply.body["allows_tf32"] = tf32.is_allowed()
        return reply

    def _has_state(self, first: Message) -> bool:
        if [*map(bytes, self._again(self._model).blobs)] == [*map(bytes, first.blobs)]:
            return False
        # On a GPU, atomics alone change the last bits.
        return not self._placement.is_on_card or model_state.differ(self._snapshot, self._model)

    def _rerun(self, dtype: str, noise: dict[str, float], seed: int) -> Message:
        widen = widening_to(dtype)
        if self._wide_model is None or self._wide_model[0] != dtype or self._is_stateful:
            self._wide_model = dtype, _copy_of(self._snapshot, _changed(self._model, widen), widen)
        model, inputs = self._wide_model[1], map_tensors(widen, self._inputs)

        def call() -> Leaves:
            if self._backward:
                return list(Differentiation(model, inputs).gradients().items())
            return output_leaves(model(*inputs))

        seed_all(self._seed)
        with self._limits.kept(is_own_run=False):
            return rerun(call, dtype, noise, seed)

    def _again(self, model: Any, seed_offset: int = 0) -> Message:
        twin, inputs = _copy_of(model, _parameters(model)), map_tensors(torch.clone, self._inputs)
        seed_all(self._seed + seed_offset)
        return self._call(twin, inputs)

    def _call(self, model: Any, inputs: list[Any]) -> Message:
        blobs: list[memoryview] = []
        if self._backward:
            outputs = encode_gradients(Differentiation(model, inputs).gradients(), blobs)
        else:
            outputs = encode_outputs(model(*inputs), blobs, tensors_in(inputs))
        return Message({"outputs": outputs}, blobs)

    @staticmethod
    def _callables(namespace: dict[str, Any]) -> Message:
        return Message({"defines": [name for name, value in namespace.items() if callable(value)]})
