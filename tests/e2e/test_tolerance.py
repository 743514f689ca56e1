"""The tolerance itself, through kvet.testing. PyTorch on the CPU stands in for kernels."""

import copy
import dataclasses

import numpy
import pytest
import torch
from torch.nn import functional

from kvet.testing import ToleranceWarning, assert_matches, compare

FP8 = torch.float8_e4m3fn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


def serial_sum(x, dtype="float32"):
    return torch.from_numpy(numpy.cumsum(x.numpy(), -1, dtype)[..., -1].copy()).to(x.dtype)


def one_pass_norm(x, epsilon=1e-5):
    mean = x.mean(1, keepdim=True)
    return (x - mean) * ((x * x).mean(1, keepdim=True) - mean * mean + epsilon).rsqrt()


def layer_norm(x):
    return functional.layer_norm(x, x.shape[1:])


def row_sum(x):
    return x.sum(1)


def softmax(x):
    return x.softmax(1)


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        (row_sum, serial_sum, lambda x: x[:, 1:].sum(1)),
        (layer_norm, one_pass_norm, lambda x: one_pass_norm(x, 1e-4)),
        (softmax, lambda x: x.exp() / serial_sum(x.exp())[:, None], torch.zeros_like),
        (
            functional.gelu,
            lambda x: 0.5 * x * (1 + (x * 0.707107).erf()),
            lambda x: functional.gelu(x, approximate="tanh"),
        ),
        (torch.tanh, lambda x: x.tanh() * (1 + 2**-11), lambda x: x.tanh() * 1.01),
    ],
)
@pytest.mark.parametrize("draw", [torch.rand, torch.randn])
def test_rounding_passes_and_a_small_fault_fails(reference, right, wrong, draw):
    x = draw(8, 2048)
    assert compare(right(x), reference, x).delivered == "fp32"
    assert compare(wrong(x), reference, x).outcome == "mismatch"


def test_a_sum_of_equal_terms_may_round_one_way():
    x = torch.full((2, 50_000), 0.1)
    assert not torch.allclose(serial_sum(x), row_sum(x), 1e-4, 1e-4)
    assert_matches(serial_sum(x), row_sum, x)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_intermediates_may_be_narrow_or_wide(dtype):
    x = torch.randn(16, 512).to(dtype)
    narrow = (x - x.amax(1, keepdim=True)).exp()
    assert_matches(narrow / narrow.sum(1, keepdim=True), softmax, x)
    assert_matches(softmax(x.double()).to(dtype), softmax, x)
    assert not compare(softmax(x) * 1.25, softmax, x)


def test_an_accumulator_may_not_be_narrow():
    x = torch.rand(16, 4096).half()
    assert_matches(serial_sum(x), row_sum, x)
    assert not compare(serial_sum(x, "float16"), row_sum, x)


def test_fp8_may_round_either_way_only_at_a_tie():
    def quantise(x):
        return (x * 3).to(FP8)

    x = torch.randn(64, 256)
    assert_matches((x.double() * 3 * (1 + 1e-7)).to(FP8), quantise, x)
    assert not compare(quantise(x * 1.2), quantise, x)

    def product(a, b):
        return (a.float() @ b.float()).bfloat16()

    a, b = torch.randn(32, 256).to(FP8), torch.randn(256, 32).to(FP8)
    assert_matches(a.bfloat16() @ b.bfloat16(), product, a, b)
    assert not compare(product(a[:, 8:], b[8:]), product, a, b)


@pytest.mark.parametrize(("dtype", "grade"), [(torch.float16, "fp16"), (torch.bfloat16, "bf16")])
def test_the_delivered_grade_is_named_and_can_be_allowed(dtype, grade):
    a, b = torch.randn(64, 256), torch.randn(256, 64)
    actual = a.to(dtype).float() @ b.to(dtype).float()
    found = compare(actual, torch.matmul, a, b)
    assert (found.outcome, found.required, found.delivered) == ("mismatch", "fp32", grade)
    assert compare(actual, torch.matmul, a, b, precision=grade)


def test_a_tie_may_go_either_way():
    x = torch.tensor([[1.0, 5, 5, 2], [7, 7, 7, 3]])
    assert_matches(torch.tensor([2, 1]), lambda x: x.argmax(1), x)
    assert not compare(torch.tensor([2, 3]), lambda x: x.argmax(1), x)
    values = x.topk(2).values
    assert_matches((values, torch.tensor([[2, 1], [2, 0]])), lambda x: x.topk(2), x)
    assert not compare((values, torch.tensor([[2, 2], [2, 0]])), lambda x: x.topk(2), x)


def test_a_near_tie_after_a_sum_may_go_either_way():
    row = torch.rand(1000)
    x = torch.stack([row, row.flip(0), row * 0.99])
    for index, is_right in enumerate([True, True, False]):
        assert bool(compare(torch.tensor(index), lambda x: x.sum(1).argmax(), x)) == is_right


def test_a_value_at_a_jump_may_fall_on_either_side():
    def step(x):
        return (x * 0.1 * 10).floor()

    x = torch.rand(40, 100) * 50 + 0.25
    x[3, 4] = 7
    for value, is_right in [(6, True), (7, True), (9, False)]:
        actual = step(x)
        actual[3, 4] = value
        assert bool(compare(actual, step, x)) == is_right
    assert not compare(
        step(x).index_put((torch.tensor(3), torch.tensor(5)), step(x)[3, 5] + 1), step, x
    )


def test_a_deep_model():
    def block():
        return torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.ReLU()

    model = torch.nn.Sequential(*(layer for _ in range(20) for layer in block()))
    x = torch.randn(16, 64)
    with torch.no_grad():
        assert_matches(copy.deepcopy(model).double()(x.double()).float(), model, x)
        other = copy.deepcopy(model)
        other[54].weight.mul_(1.01)
        assert not compare(other(x), model, x)


def test_a_tolerance_too_wide_to_mean_anything_is_no_match():
    x = torch.rand(1000)
    found = compare((x * 1e8).cos(), lambda x: (x * 1e8).sin(), x)
    assert (found.outcome, bool(found)) == ("inconclusive", False)


def test_a_reference_that_cannot_run_in_fp64_says_so():
    def reference(x):
        if x.dtype == torch.float64:
            raise TypeError("no doubles")
        return x.sum(1)

    x = torch.full((4, 5000), 0.1)
    with pytest.warns(ToleranceWarning, match="cannot run in fp64"):
        assert_matches(serial_sum(x), reference, x)
    assert "in fp32" in compare(row_sum(x.half()) * 2, reference, x.half()).message


def test_the_message_says_what_and_where():
    x = torch.rand(30, 50)
    actual = 2 * x
    actual[:, -1] = 0
    with pytest.raises(AssertionError, match=r"(?s)mine\noutput\[\d+, 49\] is 0.*the last column"):
        assert_matches(actual, lambda x, by: by * x, x, kwargs={"by": 2}, msg="mine")
    assert "shape" in compare(x.T, torch.clone, x).message
    assert "float64" in compare(x.double(), torch.clone, x).message
    assert compare(x.double(), torch.clone, x, check_dtype=False)
    with pytest.raises(TypeError, match="must be a function"):
        assert_matches(x, x)


def test_the_callers_inputs_and_random_numbers_are_left_alone():
    x = torch.randn(100)
    kept, state = x.clone(), torch.get_rng_state()
    assert not compare(x, lambda x: x.add_(torch.rand(100)), x)
    assert torch.equal(x, kept) and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(("dtype", "fill"), [(torch.float32, -1e9), (torch.float16, -1e4)])
def test_a_masks_fill_does_not_excuse_its_row(dtype, fill):
    x = torch.randn(64, 64).to(dtype)
    mask = torch.full_like(x, fill).triu(1)
    assert_matches((x.double() / 3 + mask).to(dtype), lambda x: x / 3 + mask, x)
    wrong = x / 3 + mask
    wrong[20, 5] += 0.05
    assert compare(wrong, lambda x: x / 3 + mask, x).outcome == "mismatch"


def test_every_kind_of_result_is_compared_or_refused():
    pair = dataclasses.make_dataclass("Pair", ["first", "second"])
    x = torch.rand(5)
    for form in (torch.Tensor.numpy, lambda x: pair(1, x), lambda x: complex(1, x[0].item())):
        assert compare(form(x), form, x) and not compare(form(x + 1), form, x)
    with pytest.raises(TypeError, match="output is a str"):
        compare("a", lambda: "b")


def test_what_a_reference_holds_is_neither_changed_nor_narrowed():
    x, total, norm = torch.randn(8, 64), torch.randn(8, 64), torch.nn.BatchNorm1d(64)
    before = total.clone()
    assert not compare(before + 2 * x, lambda x: (total.add_(x), total)[1], x)
    assert compare(before + x, lambda x: (total.add_(x), total)[1], x)
    assert not compare(x, lambda x: norm(x), x)
    assert torch.equal(total, before) and norm.num_batches_tracked == 0

    class Turn(torch.nn.Module):
        def forward(self, x):
            return x * self.turns

    model = Turn()
    model.register_buffer("turns", torch.randn(64, dtype=torch.complex64))
    assert compare(x * model.turns.real + 0j, model, x).outcome == "mismatch"
    assert_matches(x.relu(), torch.nn.ReLU(inplace=True), x.clone().requires_grad_() * 1)


def test_an_epsilon_that_comes_from_the_dtype_stays_in_the_oracle():
    def spelt_out(x):
        return x * (x.square().mean(1, True) + torch.finfo(x.dtype).eps).rsqrt()

    x = torch.randn(8, 64) * 1e-3
    for reference in (spelt_out, torch.nn.RMSNorm(64)):
        assert_matches(spelt_out(x), reference, x)
        assert compare(x * x.square().mean(1, True).rsqrt(), reference, x).outcome == "mismatch"


@pytest.mark.parametrize("dtype", [torch.int64, torch.float32])
def test_a_stable_sort_has_no_free_ties(dtype):
    keys = torch.randint(4, (100,)).to(dtype)
    reversed_ties = 99 - keys.flip(0).argsort(stable=True)
    assert compare(reversed_ties, torch.argsort, keys)
    assert not compare(reversed_ties, lambda keys: keys.argsort(stable=True), keys)
