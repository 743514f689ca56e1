"""`python -m kvet.workers reference|candidate [RUNTIME HOOKS DEVICE]`.

The three libraries give it the virtual GPU. With KVET_ON_CARD set, it treats its GPU as a real one.
"""

import contextlib
import faulthandler
import gc
import importlib
import os
import sys
from collections.abc import Callable

from kvet.device import Runtime, activate
from kvet.workers.channel import Channel, Message, Worker
from kvet.workers.keeper import continue_in_children

Maker = Callable[[Channel], Worker]

# What PyTorch imports in the course of most verifications.
_LOADED_LATE = ["numpy.random", "torch.utils._device"]


def _import_if_there(names: list[str]) -> None:
    """Once, and not in each new process. If one fails, whatever needs it will say why."""
    for name in names:
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def _prepare_for_many() -> None:
    _import_if_there(_LOADED_LATE)
    if "triton" in sys.modules:
        _import_if_there(["triton.compiler.code_generator"])


def _is_on_card() -> bool:
    return "KVET_ON_CARD" in os.environ


def _import_reference(_: Runtime | None) -> Maker:
    from kvet.workers.reference import Reference

    return lambda channel: Reference(_is_on_card())


def _import_candidate(runtime: Runtime | None) -> Maker:
    from kvet.card import Card
    from kvet.workers.candidate import Candidate

    _import_if_there(os.environ.pop("KVET_IMPORTS", "").split())
    return lambda channel: Candidate(
        channel, Card(runtime) if _is_on_card() or runtime is None else runtime
    )


def import_worker(role: str, *libraries: str, is_for_many: bool = False) -> Maker:
    """The slow part of starting, which depends on no problem or solution."""
    faulthandler.enable(all_threads=False)
    sys.argv = sys.argv[:1]
    # Importing PyTorch makes a great many objects and no garbage.
    gc.disable()
    runtime = activate(*libraries) if libraries else None  # before anything imports PyTorch
    make = (_import_reference if role == "reference" else _import_candidate)(runtime)
    if is_for_many:
        _prepare_for_many()
    gc.freeze()
    gc.enable()
    return make


def serve(role: str, make: Maker) -> None:
    channel = Channel()
    worker = make(channel)
    channel.send(Message({}))
    if role != "reference":
        continue_in_children(channel)
    channel.serve(worker)


if __name__ == "__main__":
    serve(sys.argv[1], import_worker(*sys.argv[1:]))
