"""Verifies GPU kernels, with no GPU."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kvet.api import verify
    from kvet.errors import InputError, KvetError, SetupError, VerificationError
    from kvet.kernelbench import KernelExecResult, eval_kernel_against_ref
    from kvet.result import Finding, Gate, Precision, Result, UsualCheck
    from kvet.verifier import Judgement, Verifier
    from kvet.virtual_gpu import use_virtual_gpu

__all__ = [
    "Finding",
    "Gate",
    "InputError",
    "Judgement",
    "KernelExecResult",
    "KvetError",
    "Precision",
    "Result",
    "SetupError",
    "UsualCheck",
    "VerificationError",
    "Verifier",
    "eval_kernel_against_ref",
    "use_virtual_gpu",
    "verify",
]

if not TYPE_CHECKING:
    # The command, each worker and every run of pytest import this package, and need none of these.
    def __getattr__(name: str) -> object:
        modules = ("errors", "result", "virtual_gpu", "api", "verifier", "kernelbench")
        for module in modules if name in __all__ else ():
            if found := getattr(importlib.import_module(f"kvet.{module}"), name, None):
                return found
        raise AttributeError(f"module 'kvet' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
