"""Gives the judge a fresh candidate process without importing PyTorch again."""

import ctypes
import os
import signal

from kvet.workers.channel import Channel, Message

_PR_SET_PDEATHSIG = 1


def continue_in_children(channel: Channel) -> None:
    """Returns in a child. Whenever that ends, this process says how, and makes another."""
    while (child := os.fork()) != 0:
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        channel.exit_if_closed()
        channel.send(Message({"ended": {"code": max(code, 0), "signal": max(-code, 0)}}))
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
