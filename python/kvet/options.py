"""Turns the API's keywords into the command's options."""

import os
from collections.abc import Mapping, Sequence

from kvet import virtual_gpu
from kvet.errors import InputError

StrPath = str | os.PathLike[str]


def file_word(role: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"the {role} must be a path, and is a {type(value).__name__}")
    if "\n" in (path := os.fsdecode(value)) or "\0" in path:
        raise InputError(f"the {role} must be the path of a file, and not its text")
    return path


def option_words(**options: object) -> list[str]:
    """True is a flag. False and None are left out."""
    words = []
    for name, value in options.items():
        if value is not None and value is not False:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return words


def path_words(**paths: StrPath | None) -> list[str]:
    given = {role: file_word(role, path) for role, path in paths.items() if path is not None}
    return option_words(**given)


def terms_words(
    arch: str | None,
    gates: str | Sequence[str] | None,
    contract: StrPath | None,
    settings: Mapping[str, object] | None,
) -> list[str]:
    if gates is not None and not gates:
        raise InputError("gates is empty, so nothing would be checked")
    if not isinstance(settings, Mapping | None):
        raise InputError(f"settings must map names to values, and is a {type(settings).__name__}")
    active = virtual_gpu.active()
    return [
        *option_words(
            arch=arch or (active and active.arch),
            gates=gates if isinstance(gates, str | None) else ",".join(map(str, gates)),
        ),
        *path_words(contract=contract),
        *(f"--set={name}={value!r}" for name, value in (settings or {}).items()),
    ]
