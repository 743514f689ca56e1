"""`kvet.verify`, which runs the command of that name."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from kvet import program
from kvet.errors import InputError, SetupError
from kvet.options import StrPath, file_word, option_words, path_words, terms_words
from kvet.result import FailOn, Result

_EXIT_BAD_INPUT = 2


def verify(
    problem: StrPath | Callable[..., object],
    solution: StrPath | Callable[..., object],
    *,
    inputs: Sequence[object] | None = None,
    dims: Sequence[str | None] | None = None,
    arch: str | None = None,
    gates: str | Sequence[str] | None = None,
    contract: StrPath | None = None,
    settings: Mapping[str, object] | None = None,
    full_size: bool = False,
    all_configs: bool = False,
    seed: int | None = None,
    compiler: Literal["auto", "clang", "nvcc"] = "auto",
    device: Literal["auto", "virtual", "cuda"] = "auto",
    fail_on: FailOn = "fragile",
    timeout: float | None = None,
    memory_limit: float | None = None,
    sandbox: bool = True,
    cases: StrPath | None = None,
    junit: StrPath | None = None,
    sarif: StrPath | None = None,
) -> Result:
    """Checks a solution against a problem, as `kvet verify` does.

    Both are files, or both are callables: the reference and the kernel's wrapper, as functions or
    nn.Module instances. Callables take `inputs`, a list of example arguments. `dims` may name the
    axes of each, as in ["m k", "k 128"]: a name varies, and a number does not.

    The other options are the command's. `settings` is --set, `timeout` is in seconds and
    `memory_limit` in GiB. Failing cases are saved only for files, in the folder `cases`.

    Raises InputError for bad input, and SetupError if this machine cannot run kvet.
    """
    __tracebackhide__ = True
    words = terms_words(arch, gates, contract, settings)
    words += path_words(cases=cases, junit=junit, sarif=sarif)
    words += option_words(
        seed=seed,
        compiler=compiler,
        device=device,
        fail_on=fail_on,
        timeout=timeout,
        memory_limit=memory_limit,
        full_size=bool(full_size),
        all_configs=bool(all_configs),
        no_sandbox=not sandbox,
        no_cases=cases is None,
    )

    with tempfile.TemporaryDirectory(prefix="kvet-") as name:
        folder = Path(name).resolve()
        if not callable(problem) and not callable(solution):
            if inputs is not None or dims is not None:
                raise InputError("inputs and dims are for callables: a problem's file has its own")
            words += ["--", file_word("problem", problem), file_word("solution", solution)]
        elif not callable(problem) or not callable(solution):
            raise InputError(
                "the problem and the solution must be two files or two callables, and are a "
                f"{type(problem).__name__} and a {type(solution).__name__}"
            )
        elif cases is not None:
            raise InputError("cases are saved only for files: pickled code would not last")
        else:
            from kvet.callables.files import write_files  # imports torch

            words += write_files(folder, problem, solution, inputs, dims)
        return _run(words, folder / "report.txt")


def _run(words: list[str], text_file: Path) -> Result:
    __tracebackhide__ = True
    command = [program.PATH, "verify", "--json", "--text", str(text_file), *words]
    progress = None if os.isatty(2) else subprocess.DEVNULL
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=progress,
        env=program.environment(),
    ) as process:
        try:
            output = process.communicate()[0]
        except BaseException:
            process.terminate()  # which lets it end its workers and remove its files
            raise
    if process.returncode < 0 or not output:
        raise SetupError(f"{program.PATH} ended with status {process.returncode} and no report")
    report = json.loads(output)
    if "error" in report:
        raise (InputError if process.returncode == _EXIT_BAD_INPUT else SetupError)(report["error"])
    text = text_file.read_text(encoding="utf-8", errors="replace")
    return Result._from_report(report, text, passed=process.returncode == 0)
