"""What the Python API raises."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kvet.result import Result


class KvetError(Exception):
    """The base of the others."""


class InputError(KvetError, ValueError):
    """An argument or a file is at fault, so there is no verdict."""


class SetupError(KvetError, RuntimeError):
    """kvet cannot run on this machine, or in this process. It is never the kernel's fault."""


class VerificationError(KvetError, AssertionError):
    """A solution did not pass. The message is the report."""

    def __init__(self, result: "Result") -> None:
        super().__init__(result)
        self.result = result
