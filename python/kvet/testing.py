"""Compares a result with its reference, under a tolerance that comes from the reference alone."""

import ctypes
import functools
import json
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy
import torch

from kvet.isolation import Isolation
from kvet.rounding.limits import TypeLimits
from kvet.rounding.rerun import output_leaves, rerun
from kvet.workers.channel import Json, Message
from kvet.workers.tensors import dtype_name, encode_outputs, tensors_in

__all__ = ["Match", "Precision", "ToleranceWarning", "assert_matches", "compare"]

Precision = Literal["fp64", "fp32", "tf32", "fp16", "bf16"]

_RerunCallback = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)


class ToleranceWarning(UserWarning):
    """A result matches, but by a wide tolerance or with no fp64 oracle."""


@dataclass(frozen=True)
class Match:
    """True if the outcome is "match". "inconclusive" means a tolerance too wide to tell."""

    outcome: Literal["match", "mismatch", "inconclusive"]
    message: str
    required: Precision
    delivered: Precision | None = None
    where: str | None = None

    def __bool__(self) -> bool:
        return self.outcome == "match"


@functools.cache
def _native_match() -> Any:
    function = ctypes.CDLL(str(Path(__file__).parent / "lib" / "libkvet_match.so")).kvetMatch
    function.argtypes = [ctypes.c_char_p, _RerunCallback]
    function.restype = ctypes.c_char_p
    return function


def _encoded(result: Any) -> Message:
    blobs: list[memoryview] = []
    return Message({"outputs": encode_outputs(result, blobs, [])}, blobs)


def _by_address(tensors: Message) -> Json:
    places = [(numpy.asarray(blob).ctypes.data, blob.nbytes) for blob in tensors.blobs]
    return {**tensors.body, "blobs": places}


class _Reference:
    """Each run has its own inputs and model, and the caller's random numbers, which it leaves."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, Any]) -> None:
        self._function = function
        self._arguments = arguments
        self._lent: dict[str | None, Any] = {}  # what the library may still read
        self._limits = TypeLimits()
        self.is_random = False
        self.interruption: BaseException | None = None

    def run(self, dtype: str = "", around: Callable[[Any], Message] | None = None) -> Message:
        inputs, keywords = self._arguments

        def call() -> Any:
            return Isolation(dtype).call(self._function, *inputs, **keywords)

        before = torch.get_rng_state()
        try:
            with self._limits.kept(is_own_run=around is None):
                return _encoded(call()) if around is None else around(lambda: output_leaves(call()))
        finally:
            self.is_random |= not torch.equal(before, torch.get_rng_state())
            torch.set_rng_state(before)

    def answer(self, request: bytes) -> int | None:
        asked = json.loads(request)
        if self.interruption is not None:
            return None
        try:
            tensors = self.run(asked["dtype"], functools.partial(rerun, **asked))
        except Exception:
            return None
        except BaseException as interruption:  # which cannot pass through the library
            self.interruption = interruption
            return None
        reply = ctypes.create_string_buffer(json.dumps(_by_address(tensors)).encode())
        self._lent[None if asked["seed"] else asked["dtype"]] = tensors, reply
        return ctypes.addressof(reply)


def _match(
    actual: Any, reference: Callable[..., Any], arguments: tuple[Any, Any], **options: Any
) -> Match:
    if not callable(reference):
        raise TypeError(
            f"the reference must be a function or a module, not {type(reference).__name__}: "
            "the tolerance comes from running it again"
        )
    if options["precision"] not in ("", *get_args(Precision)):
        raise ValueError(
            f"precision is {options['precision']!r}; choose from {get_args(Precision)}"
        )
    runner = _Reference(reference, arguments)
    ours, native = _encoded(actual), runner.run()
    for output in native.body["outputs"]:
        if "blob" not in output and output["dtype"] != "NoneType":
            raise TypeError(f"{output['name']} is a {output['dtype']}, which kvet cannot compare")
    if all(output["dtype"] == "NoneType" for output in native.body["outputs"]):
        raise ValueError("the reference returns nothing, so there is nothing to compare")
    request = options | {
        "actual": _by_address(ours),
        "native": _by_address(native),
        "input_dtypes": [dtype_name(tensor) for tensor in tensors_in(arguments) if tensor.dim()],
        "may_widen": not runner.is_random,
    }
    reply = json.loads(_native_match()(json.dumps(request).encode(), _RerunCallback(runner.answer)))
    if runner.interruption is not None:
        raise runner.interruption
    if "error" in reply:
        raise RuntimeError(reply["error"])
    if runner.is_random and reply["outcome"] != "match":
        reply["message"] += "\nThe reference draws random numbers, on the CPU."
    return Match(**reply)


def compare(
    actual: Any,
    reference_fn: Callable[..., Any],
    *inputs: Any,
    kwargs: Mapping[str, Any] | None = None,
    precision: Precision | None = None,
    check_dtype: bool = True,
    margin: float = 1,
    grade: bool = True,
) -> Match:
    """Judges `actual` against `reference_fn(*inputs, **kwargs)`, which runs on the CPU.

    `precision` admits a coarser grade than the tensors' own, and `margin` multiplies the rounding
    that is admitted. Without `grade`, the precision that `actual` delivers is not sought.
    """
    if not 0 < margin < float("inf"):
        raise ValueError(f"margin must be a positive number, not {margin!r}")
    options = {"check_dtype": check_dtype, "margin": margin, "grades": grade}
    arguments = inputs, dict(kwargs or {})
    return _match(actual, reference_fn, arguments, precision=precision or "", **options)


def assert_matches(
    actual: Any,
    reference_fn: Callable[..., Any],
    *inputs: Any,
    kwargs: Mapping[str, Any] | None = None,
    precision: Precision | None = None,
    check_dtype: bool = True,
    msg: str | None = None,
) -> None:
    """Replaces `torch.testing.assert_close(actual, reference_fn(*inputs), atol=..., rtol=...)`."""
    __tracebackhide__ = True
    found = compare(
        actual, reference_fn, *inputs, kwargs=kwargs, precision=precision, check_dtype=check_dtype
    )
    if not found:
        raise AssertionError(f"{msg}\n{found.message}" if msg else found.message)
    if found.message:
        warnings.warn(found.message, ToleranceWarning, stacklevel=2)
