"""Four checks on the same cases: allclose at 1e-2 and 1e-4, the published calibration, and kvet.

python benchmarks/tolerance_quality.py            the figures, on the held-out operators
python benchmarks/tolerance_quality.py --tune     the least margin with no false alarm on the others
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import kvet

kvet.use_virtual_gpu()

import torch  # noqa: E402
from tolerance.cases import HELD_OUT, TUNING, Operator, inputs_for  # noqa: E402
from torch.utils.cpp_extension import load_inline  # noqa: E402

from kvet.testing import compare  # noqa: E402

DTYPES = (torch.float32, torch.float16)
CHECKS = ("1e-2", "1e-4", "published", "kvet")
CALIBRATION_CASES = 100
MARGINS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4)

SOURCE = (Path(__file__).parent / "tolerance" / "kernels.cu").read_text()
HEADS = re.findall(r"^(Tensor (\w+)\([^)]*int bug\))", SOURCE, re.MULTILINE)
KERNELS = load_inline(
    "tolerance_kernels",
    "using torch::Tensor;" + "".join(f"{head};" for head, _ in HEADS),
    SOURCE,
    functions=[name for _, name in HEADS],
    extra_cuda_cflags=["-U__CUDA_NO_HALF_CONVERSIONS__"],
)

Inputs = list[torch.Tensor]


def cases(operator: Operator, dtype: torch.dtype, purpose: str, count: int) -> Iterator[Inputs]:
    for number in range(count):
        yield inputs_for(operator, dtype, f"{operator.name} {dtype} {purpose} {number}")


def run(operator: Operator, inputs: Inputs, style: int, bug: int = 0) -> torch.Tensor:
    function = getattr(KERNELS, operator.function)
    return function(*(x.cuda() for x in inputs), operator.which, style, bug).cpu()


def greatest_error(operator: Operator, inputs: Inputs, actual: torch.Tensor) -> float:
    oracle = operator.reference(*(x.double() for x in inputs))
    return float((actual - oracle).abs().nan_to_num(torch.inf).max())


def published_atol(operator: Operator, dtype: torch.dtype) -> float:
    """1.5 times the 95th percentile of a right kernel's greatest error, on cases of its own."""
    errors = sorted(
        greatest_error(operator, inputs, run(operator, inputs, operator.styles[0]))
        for inputs in cases(operator, dtype, "calibration", CALIBRATION_CASES)
    )
    return 1.5 * errors[round(0.95 * (len(errors) - 1))]


def alarms(operator: Operator, inputs: Inputs, actual: torch.Tensor, atol: float) -> Counter[str]:
    expected = operator.reference(*inputs)
    outcome = compare(actual, operator.reference, *inputs, grade=False).outcome
    raised = {
        "cases": True,
        "1e-2": not torch.allclose(actual, expected, 1e-2, 1e-2),
        "1e-4": not torch.allclose(actual, expected, 1e-4, 1e-4),
        "published": greatest_error(operator, inputs, actual) > atol,
        "kvet": outcome == "mismatch",
        "inconclusive": outcome == "inconclusive",
    }
    return Counter(name for name, is_raised in raised.items() if is_raised)


def show(label: str, counts: Counter[str]) -> None:
    shares = "".join(f"{100 * counts[check] / counts['cases']:10.2f}" for check in CHECKS)
    print(f"{label:58}{counts['cases']:6}{shares}{counts['inconclusive']:14}", flush=True)


def report(operators: list[Operator], count: int) -> None:
    print(f"{'% of cases with an alarm':58} cases", *(f"{c:>9}" for c in CHECKS), " inconclusive")
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    found: Counter[str] = Counter()
    for operator in operators:
        bugs = [("published bugs", *bug) for bug in operator.published_bugs.items()]
        bugs += [("subtle bugs", *bug) for bug in operator.subtle_bugs.items()]
        for dtype in DTYPES:
            atol = published_atol(operator, dtype)
            rows: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
            for inputs in cases(operator, dtype, "trial", count):
                rights = [run(operator, inputs, style) for style in operator.styles]
                for actual in rights:
                    rows["right kernels", "right"] += alarms(operator, inputs, actual, atol)
                for group, name, bug in bugs:
                    actual = run(operator, inputs, operator.styles[0], bug)
                    if not torch.equal(actual, rights[0]):
                        rows[group, name] += alarms(operator, inputs, actual, atol)
            type_name = str(dtype).removeprefix("torch.")
            for (group, name), counts in rows.items():
                show(f"{operator.name}, {type_name}: {name}", counts)
                totals[group] += counts
                totals[f"{group}, {type_name}"] += counts
                if name != "right":
                    totals["all bugs"] += counts
                    found.update(["cases", *(check for check in CHECKS if counts[check])])
    print()
    for group in sorted(totals):
        show(group, totals[group])
    show("bugs that are found at all, in each dtype", found)


def tune(count: int) -> None:
    for dtype in DTYPES:
        false_alarms: Counter[float] = Counter()
        total = 0
        for operator in TUNING:
            for inputs in cases(operator, dtype, "trial", count):
                for style in operator.styles:
                    actual = run(operator, inputs, style)
                    total += 1
                    for margin in MARGINS:
                        found = compare(
                            actual, operator.reference, *inputs, margin=margin, grade=False
                        )
                        if found.outcome != "mismatch":
                            break
                        false_alarms[margin] += 1
        table = ", ".join(f"{margin:g}: {false_alarms[margin]}" for margin in MARGINS)
        least = next(margin for margin in MARGINS if not false_alarms[margin])
        print(f"{dtype}, false alarms in {total} cases at each multiple of the margin: {table}")
        print(f"  the least with none is {least:g} times the margin in use")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--tuning-half", action="store_true", help="report on that half instead")
    parser.add_argument("--cases", type=int, default=110, help="for each operator and dtype")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if arguments.tune:
        tune(arguments.cases)
    else:
        report(TUNING if arguments.tuning_half else HELD_OUT, arguments.cases)


if __name__ == "__main__":
    main()
