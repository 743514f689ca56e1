"""Gives this very process the virtual GPU, and kvet's compilers for load_inline."""

import faulthandler
import sys
from pathlib import Path
from typing import Any

from kvet import device, extension, user_files
from kvet.errors import InputError, SetupError
from kvet.server import Server


class VirtualGpu:
    def __init__(self, arch: str | None) -> None:
        self._folder = Path.cwd()  # the server's too
        self.server = Server()
        try:
            started = self.server.ask("start", arch=arch)
        except BaseException:
            self.server.close()
            raise
        self.arch: str = started["settings"]["arch"]
        self.failed_builds: list[int] = []
        self.origins: dict[str, list[str]] = {}  # the files of each extension's sources
        self.sources = user_files.SourceFinder()
        # The device mends some faults of PyTorch's threads, so its handler must be the later one.
        if not faulthandler.is_enabled():
            faulthandler.enable(2)
        self.runtime = device.activate(*started["libraries"])
        self.runtime.configure(**started["settings"])
        self.loader = extension.install(self._build)

    def _build(self, arguments: dict[str, Any]) -> dict[str, str]:
        __tracebackhide__ = True
        files = [user_files.shown(path, self._folder) for path in self.sources.candidates()]
        reply = self.server.ask("build", arguments=arguments, files=files)
        if "failure" in reply:
            self.failed_builds.append(reply["failed_build"])
            raise RuntimeError(reply["failure"])
        self.origins[arguments["name"]] = [str(self._folder / name) for name in reply["files"]]
        return reply


_active: VirtualGpu | None = None


def active() -> VirtualGpu | None:
    return _active


def use_virtual_gpu(arch: str | None = None) -> None:
    """Gives PyTorch a "cuda" device with no GPU, and has kvet build what load_inline is given.

    Call it before torch is imported. It lasts as long as the process; a second call does nothing.
    `arch` is the GPU to model, sm_90 at first.
    """
    global _active
    if _active is not None:
        if arch not in (None, _active.arch):
            raise InputError(f"this process has a virtual {_active.arch} already, not {arch}")
    elif "torch" in sys.modules:
        raise SetupError("kvet.use_virtual_gpu() must be called before torch is imported")
    else:
        _active = VirtualGpu(arch)
