"""kvet.verify on callables, from a script. Prints a line of JSON for each check.

The argument is a Python whose workers start warm.
"""

import functools
import json
import sys
import traceback
import types
from pathlib import Path

import kvet

kvet.use_virtual_gpu()

import pytest  # noqa: E402
import torch  # noqa: E402
from cuda_suite import built  # noqa: E402
from cuda_suite.built import ours  # noqa: E402

COLD = sys.executable
torch.manual_seed(0)
X = torch.randn(6, 100)


def verify(reference, solution, *inputs, gates="values,memory", **options):
    sys.executable = sys.argv[1]
    try:
        inputs = inputs or [X]
        return kvet.verify(
            reference, solution, inputs=inputs, gates=gates, sandbox=False, **options
        )
    finally:
        sys.executable = COLD


def twice(x):
    return 2 * x


def names_of_cases(result):
    return [case["name"] for case in result.json["cases"]]


def check_a_stray_store_is_found_in_the_sandbox():
    def kernel(x):
        return built.ours.twice_unguarded(x)

    result = kvet.verify(twice, kernel, inputs=[X.cuda()], gates=["values", "memory"])
    (failure,) = result.failures
    assert (result.verdict, failure.gate, failure.kind) == ("broken", "memory", "out-of-bounds")
    assert failure.file.endswith("kernels.cu") and "unguarded store" in failure.source
    assert result.json["sandboxed"] and result.usual_check.outcome == "pass"
    assert str(result).startswith("BROKEN  kernel (") and "kvet replay" not in str(result)


def check_an_extensions_own_function_passes_at_other_shapes():
    result = verify(twice, ours.twice, gates="values,shapes")
    assert result and result.sizes == {"x_dim0": 6, "x_dim1": 100}, result
    assert {"x_dim0=1", "x_dim1=200"} <= set(names_of_cases(result))


def check_the_first_case_is_the_example_and_the_second_is_not():
    def kernel(x):
        return ours.twice(x) + (0 if torch.equal(x, X) else 1)

    result = verify(twice, kernel)
    assert (result.usual_check.outcome, result.usual_check.draws) == ("fail", 2), result


def check_captured_tensors_and_modules_follow_the_model():
    scale, layer = torch.rand(100), torch.nn.Linear(100, 7)

    @functools.cache
    def extension():
        return ours

    result = verify(
        lambda x: layer(2 * x * scale),
        lambda x: layer(extension().twice(x) * scale),
        gates="values,parameters,dtypes",
    )
    assert result and result.gates["parameters"].status == "pass", result
    assert result.sizes == {"x_dim0": 6}  # the other must fit the layer
    assert not any("fp64" in note for note in result.notes)


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return ours.twice(x.contiguous())

    @staticmethod
    def backward(context, gradient):
        return gradient  # lacks the factor


class Scaled(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.weight = torch.nn.Parameter(torch.linspace(1, 2, 100))

    def forward(self, x):
        return self.function(x) * self.weight


def check_modules_and_a_custom_backward():
    result = verify(Scaled(twice), Scaled(Twice.apply), gates="values,gradients")
    assert result.gates["values"].status == "pass", result
    assert [failure.kind for failure in result.failures] == ["wrong-gradient"], result


def check_an_input_that_the_reference_updates_is_a_result():
    def reference(x, cache):
        cache.add_(2 * x)

    def kernel(sign):
        def update(x, cache):
            cache.add_(ours.twice(x), alpha=sign)

        return update

    cache = X.clone()
    right = verify(reference, kernel(1), X, cache, gates="values,inputs,determinism,integrity")
    assert right and torch.equal(cache, X), right
    (failure,) = verify(reference, kernel(-1), X, cache).failures
    assert failure.tensor == "input cache"


def check_an_exception_has_its_line():
    def kernel(x):
        return ours.twice(x).view(7, -1)  # does not divide

    (failure,) = verify(twice, kernel).failures
    assert Path(failure.file).name == "api_checks.py" and "does not divide" in failure.source


def check_named_sizes_vary_apart_and_an_integer_follows():
    def kernel(x, rows):
        return ours.twice(x).view(rows, -1)

    square = torch.randn(20, 20)
    result = verify(lambda x, rows: 2 * x, kernel, square, 20, dims=["m n", "m"], gates="shapes")
    assert result.gates["shapes"].status == "pass", result
    assert {"m=1", "n=1"} <= set(names_of_cases(result))


def check_sizes_that_something_relies_on_stay():
    from kvet.callables.dimensions import inferred

    def sizes(*inputs, held=()):
        return inferred(list(inputs), list("abc"), set(held))[1]

    assert sizes(torch.rand(3, 5), torch.rand(5, 7, 1)) == {"a_dim0": 3, "a_dim1": 5, "b_dim1": 7}
    assert sizes(torch.rand(3, 5, 7), 35) == {"a_dim0": 3}
    assert sizes(torch.rand(3, 5), held=[(5,)]) == {"a_dim0": 3}
    assert sizes(torch.rand(50, 8), torch.tensor([47, 2, 9])) == {"a_dim1": 8, "b_dim0": 3}
    assert sizes(torch.rand(50, 8), torch.tensor([0, 9, 50])) == {"a_dim1": 8}


def check_later_draws_keep_the_examples_structure():
    def reference(lower, symmetric, ascending, table, indices):
        assert torch.equal(lower, lower.tril()) and torch.equal(symmetric, symmetric.T)
        if not lower.is_meta and ascending.min() > 1 and ascending.max() < 2:
            assert (ascending.diff() >= 0).all()
        return 2 * (lower + symmetric + ascending + table[indices])

    def kernel(lower, symmetric, ascending, table, indices):
        return ours.twice(lower.tril() + symmetric.T + ascending + table[indices])

    a = torch.rand(16, 16)
    inputs = a.tril(), a + a.T, torch.linspace(1.1, 1.9, 16), torch.rand(40, 16)
    result = verify(reference, kernel, *inputs, torch.randint(40, (16,)))
    assert result and result.usual_check.draws == 5, result


def check_bad_input():
    foreign = types.ModuleType("foreign")
    foreign.__file__ = "/home/someone/foreign.so"
    generator = (n for n in range(3))
    for reference, solution, options, message in [
        (twice, twice, {"inputs": None}, "inputs is missing"),
        (twice, twice, {"inputs": X}, "inputs is a Tensor"),
        (twice, twice, {"inputs": [X, X]}, "cannot take the 2 inputs"),
        (twice, twice, {"inputs": [object()]}, r"inputs\[0\] is a object"),
        (twice, twice, {"inputs": [X.to_sparse()]}, "only plain, dense tensors"),
        (twice, twice, {"dims": ["m"]}, r"does not fit the example's sizes, \[6, 100\]"),
        (twice, twice, {"dims": ["m m"]}, "makes m 100, but it is 6 elsewhere"),
        (twice, twice, {"dims": ["m 99"]}, "says 99 where the example has 100"),
        (twice, twice, {"cases": "cases"}, "only for files"),
        (twice, Scaled, {}, "pass an instance"),
        (ours.twice, twice, {}, "swapped"),
        (twice, lambda x: foreign.twice(x), {}, "did not build the extension foreign"),
        (twice, lambda x: x * next(generator), {}, "cannot be sent there.*generator"),
    ]:
        with pytest.raises(kvet.InputError, match=message):
            kvet.verify(reference, solution, **{"inputs": [X], **options})
    with pytest.raises(kvet.InputError, match=r"own code fails.*must match"):
        verify(lambda x: x + x.T, ours.twice)
    with pytest.raises(kvet.InputError, match="has a virtual sm_90 already"):
        kvet.use_virtual_gpu("sm_80")


for name, check in list(globals().items()):
    if name.startswith("check_"):
        failure = ""
        try:
            check()
        except BaseException:  # pytest's failures are no Exception
            failure = traceback.format_exc()
        print(json.dumps([name.removeprefix("check_"), failure]), flush=True)
