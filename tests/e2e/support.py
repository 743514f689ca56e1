import contextlib
import json
import textwrap
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
KERNELS = (Path(__file__).parent / "kernels.cu").read_text()
EXIT_CODES = {"pass": 0, "fragile": 1, "broken": 1, None: 2, "inconclusive": 3}


class Report(dict):
    def __init__(self, done, solution, fail_on):
        super().__init__(json.loads(done.stdout))
        self.solution = solution
        self.verdict = self.get("verdict")
        assert self["schema"] == 1
        assert done.returncode == (
            0 if self.verdict == "fragile" != fail_on else EXIT_CODES[self.verdict]
        )

    def gate(self, name):
        return next(gate for gate in self["gates"] if gate["name"] == name)

    def finding(self, gate="values"):
        return self.gate(gate)["findings"][0]

    def failures(self):
        """The gate and the finding of each root cause."""
        found = [(g["name"], finding) for g in self["gates"] for finding in g["findings"]]
        return [(name, finding) for name, finding in found if finding["severity"] == "failure"]

    def line_of(self, text):
        (number,) = [n for n, line in enumerate(self.solution.splitlines(), 1) if text in line]
        return number


def processes_marked(mark):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if str(mark).encode() in environment.read_bytes():
                found.append(environment.parent.name)
    return found


def model(name, forward, init="pass", arguments="x"):
    return (
        f"class {name}(torch.nn.Module):\n"
        "    def __init__(self, *settings):\n"
        f"        super().__init__()\n{textwrap.indent(init, ' ' * 8)}\n\n"
        f"    def forward(self, {arguments}):\n{textwrap.indent(forward, ' ' * 8)}\n"
    )


def problem(forward, sizes="batch_size = 6\ndim = 100", inputs=None, settings="", **parts):
    return (
        f"import torch\n\n{model('Model', forward, **parts)}\n{sizes}\n\n"
        f"def get_inputs():\n    return [{inputs or 'torch.rand(batch_size, dim)'}]\n\n"
        f"def get_init_inputs():\n    return [{settings}]\n"
    )


def python_solution(forward, top="", **parts):
    return f"import torch\n{top}\n{model('ModelNew', forward, **parts)}"


def extension(source, functions):
    declarations = "".join(f"torch::Tensor {name}(torch::Tensor);" for name in functions)
    return (
        "from torch.utils.cpp_extension import load_inline\n"
        f'source = r"""\n{source}"""\n'
        f"ours = load_inline('ours', '{declarations}', source, functions={functions!r})\n"
    )


def cuda_solution(forward, **parts):
    """Every such solution has the same CUDA source, so it is compiled once."""
    names = [
        line.split()[1].partition("(")[0]
        for line in KERNELS.splitlines()
        if line.startswith("torch::Tensor ")
    ]
    return python_solution(forward, extension(KERNELS, names), **parts)
