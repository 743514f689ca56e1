"""The kernels under gates/ and correct/, as the texts of problems and solutions.

Each file gates/NAME.toml names a kernel of correct/ that `meets` the gate, and lists cases that
pass the usual check yet fail it. A case has:

    problem        its key in problems.toml; `sizes` replaces that problem's own
    forward        the solution's, if not a call of the function that the case is named after;
                   `init` is its constructor, and `top` what precedes its class
    contract, options
    verdict, kind  what kvet must say, with `line` or both `lines` marked by a comment, in `case`
"""

import re
import tomllib
from pathlib import Path

from support import problem, python_solution

HERE = Path(__file__).parent


def read(path):
    return tomllib.loads((HERE / path).read_text())


PROBLEMS = read("problems.toml")
CORRECT = read("correct/cases.toml")
GATES = {path.stem: read(path) for path in sorted(HERE.glob("gates/*.toml"))}
FAULTY = {
    name: {**case, "gate": gate}
    for gate, described in GATES.items()
    for name, case in described["fails"].items()
}


def extension_of(folder):
    files = [HERE / "common.cuh", *sorted(HERE.glob(f"{folder}/*.cu"))]
    source = "".join(path.read_text() for path in files)
    heads = re.findall(r"^(Tensor (\w+)\(.*?\))", source, re.MULTILINE)
    declarations = "using torch::Tensor;" + "".join(f"{head};" for head, _ in heads)
    return (
        "from torch.utils.cpp_extension import load_inline\n"
        f'source = r"""\n{source}"""\n'
        f"ours = load_inline('ours', {declarations!r}, source, functions={[n for _, n in heads]})\n"
    )


def texts_of(name):
    """The problem and the solution."""
    case, folder = (CORRECT[name], "correct") if name in CORRECT else (FAULTY[name], "gates")
    described = PROBLEMS[case["problem"]] | {k: case[k] for k in ["sizes"] if k in case}
    arguments = described.get("arguments", "x")
    solution = python_solution(
        case.get("forward", f"return ours.{name}({arguments})"),
        extension_of(folder) + case.get("top", ""),
        init=case.get("init", "pass"),
        arguments=arguments,
    )
    return problem(**described), solution
