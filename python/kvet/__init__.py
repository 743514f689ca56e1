"""Verifies GPU kernels, with no GPU."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kvet.api import verify
    from kvet.errors import InputError, KvetError, SetupError, VerificationError
    from kvet.result import Finding, Gate, Precision, Result, UsualCheck
    from kvet.virtual_gpu import use_virtual_gpu

__all__ = [
    "Finding",
    "Gate",
    "InputError",
    "KvetError",
    "Precision",
    "Result",
    "SetupError",
    "UsualCheck",
    "VerificationError",
    "use_virtual_gpu",
    "verify",
]

if not TYPE_CHECKING:
    # The command, each worker and every run of pytest import this package, and need none of these.
    def __getattr__(name: str) -> object:
        for module in ("errors", "result", "virtual_gpu", "api") if name in __all__ else ():
            if found := getattr(importlib.import_module(f"kvet.{module}"), name, None):
                return found
        raise AttributeError(f"module 'kvet' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
