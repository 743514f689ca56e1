"""`python -m kvet.workers reference`, or `... candidate RUNTIME HOOKS DEVICE`."""

import faulthandler
import gc
import sys

from kvet.workers.channel import Channel, Message, Worker
from kvet.workers.keeper import continue_in_children


def _reference() -> Worker:
    from kvet.workers.reference import Reference

    return Reference()


def _candidate(channel: Channel, libraries: tuple[str, ...]) -> Worker:
    from kvet.device import activate

    runtime = activate(*libraries)  # before anything imports PyTorch
    from kvet.workers.candidate import Candidate

    return Candidate(channel, runtime)


def main(role: str, *libraries: str) -> None:
    faulthandler.enable(all_threads=False)
    sys.argv = sys.argv[:1]
    channel = Channel()
    # Importing PyTorch makes a great many objects and no garbage.
    gc.disable()
    worker = _reference() if role == "reference" else _candidate(channel, libraries)
    gc.freeze()
    gc.enable()
    channel.send(Message({}))
    if role != "reference":
        continue_in_children(channel)
    channel.serve(worker)


if __name__ == "__main__":
    main(*sys.argv[1:])
