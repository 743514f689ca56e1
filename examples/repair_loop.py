"""Asks a generator for a kernel, and hands back kvet's report until the kernel passes.

python examples/repair_loop.py PROBLEM --out best.py -- COMMAND...

The command reads a prompt on standard input, and prints its answer.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import kvet

TASK = """Write a Python file that defines ModelNew, which has the constructor and the results of
Model below, and does the work in CUDA kernels (built with load_inline) or Triton kernels.
Answer with the whole file in one block of code.

```python
{problem}
```
"""
REPAIR = """
This attempt does not pass:

```python
{solution}
```

{feedback}

Mend it.
"""


def code_in(answer: str) -> str:
    blocks = re.findall(r"^```\w*[ \t]*\n(.*?)^```", answer, re.DOTALL | re.MULTILINE)
    return next((block for block in reversed(blocks) if "ModelNew" in block), answer)


def repair(problem: str, generator: list[str], rounds: int, out: Path) -> bool:
    """Leaves the best attempt in `out`, and says whether it passes."""
    prompt = task = TASK.format(problem=problem)
    best = -1.0
    with kvet.Verifier(workers=1) as verifier:
        for number in range(1, rounds + 1):
            answer = subprocess.check_output(generator, input=prompt, encoding="utf-8")
            solution = code_in(answer)
            judgement = verifier.verify(problem, solution)
            print(f"round {number}: {judgement.verdict}, reward {judgement.reward}", flush=True)
            if judgement.reward >= best:
                best = judgement.reward
                out.write_text(solution, encoding="utf-8")
            if judgement.verdict == "pass":
                return True
            prompt = task + REPAIR.format(solution=solution, feedback=judgement.feedback)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="Gets the best attempt")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("generator", nargs="+")
    arguments = parser.parse_args()
    try:
        problem = arguments.problem.read_text(encoding="utf-8-sig")
        return 0 if repair(problem, arguments.generator, arguments.rounds, arguments.out) else 1
    except (OSError, UnicodeError, subprocess.CalledProcessError, kvet.KvetError) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
