"""The workers' side: a packed callable as the model of a problem or of a solution."""

import inspect
import io
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import torch

from kvet.callables import unpacking
from kvet.workers.tensors import Named


class _Unpickler(pickle.Unpickler):
    def __init__(self, function: bytes, captured: list[Any]) -> None:
        super().__init__(io.BytesIO(function))
        self._captured = captured

    def persistent_load(self, index: Any) -> Any:
        return self._captured[index]


class FunctionModel(torch.nn.Module):
    """Holds what a function had captured, so that it is copied and converted as a model's is."""

    def __init__(self, packed: unpacking.Packed) -> None:
        super().__init__()
        self._code = packed.function
        self._moves_state = packed.moves_state
        self._names: list[str] = []
        self._bound: Callable[[list[Any]], Any] | None = None
        for index, (name, value) in enumerate(pickle.loads(packed.state)):
            is_free = name.isidentifier() and not hasattr(self, name)
            self._names.append(name if is_free else f"captured{index}")
            setattr(self, self._names[-1], value)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        def change(tensor: torch.Tensor) -> torch.Tensor:
            return fn(tensor) if self._moves_state else fn(tensor).to(tensor.device)

        super()._apply(change, recurse)  # type: ignore[no-untyped-call]
        for name in self._names:
            if isinstance(value := vars(self).get(name), torch.Tensor):
                setattr(self, name, change(value))
        return self

    def function(self) -> Any:
        """Bound anew whenever the tensors are other ones, as they are in a copy of this model."""
        captured = [getattr(self, name) for name in self._names]
        function = self._bound and self._bound(captured)
        if function is None:
            function = _Unpickler(self._code, captured).load()
            # In a closure, which a copy neither follows nor takes for more of the model's tensors.
            self._bound = lambda now: function if [*map(id, now)] == [*map(id, captured)] else None
        return function


def _function_model(packed: unpacking.Packed) -> FunctionModel:
    class Model(FunctionModel):
        def forward(self, *inputs: Any) -> Any:
            return self.function()(*inputs)

    # Reports and contracts name the inputs.
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(name, kind) for name in ["_model", *packed.arguments]]
    vars(Model.forward)["__signature__"] = inspect.Signature(parameters)
    return Model(packed)


def maker(file: str, name: str, **mentions: object) -> Callable[[], Any]:
    """What stands for a model's class. `mentions` are for the judge, which reads the caller."""
    packed: unpacking.Packed = unpacking.read(str(Path(file).with_name(name)))
    # A failed build is then reported as such, and an extension's operators are registered.
    for extension, arguments in packed.extensions:
        unpacking.extension_part(extension, arguments, "")

    def with_updates(_: object, inputs: tuple[Any, ...], output: Any) -> Named:
        updates = {f"input {name}": inputs[index] for name, index in packed.updated.items()}
        return Named(updates, output=output)

    def make() -> Any:
        model = _function_model(packed) if packed.function else pickle.loads(packed.state)
        if packed.updated:
            model.register_forward_hook(with_updates)
        return model

    return make
