"""kvet.gated_delta, which test_gated_delta.py runs under --kvet for each back end."""

import math

import gated_delta_cases as cases
import gated_delta_training as training
import pytest
import torch
import torch.nn.functional as F

from kvet import gated_delta
from kvet.gated_delta import function

WHOLE, DELTA_NET = cases.MEMBERS["per-channel gates"], cases.MEMBERS["Gated DeltaNet"]
SMALL = 1, 70, 2, 64, 64


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def ours(member, inputs, upstream):
    run = getattr(gated_delta, member.function)
    results = cases.differentiate(run, member, inputs, upstream, "cuda")
    return {name: tensor.cpu() for name, tensor in results.items()}


def oracle(member, inputs, upstream):
    return cases.differentiate(cases.step_by_step, member, inputs, upstream, torch.float64)


def assert_right(*drawn, most=5e-3):
    errors = cases.errors_of(ours(*drawn), oracle(*drawn))
    assert all(error <= most for error in errors.values()), errors


@pytest.mark.parametrize("name", cases.MEMBERS)
@pytest.mark.parametrize(
    ("shape", "decay"),
    [
        ((1, 150, 1, 128, 128), "weak"),
        ((2, 65, 1, 64, 128), "strong"),
        ((1, 70, 2, 128, 64), "all strong"),
    ],
)
def test_each_member(name, shape, decay):
    member = cases.MEMBERS[name]
    assert_right(member, *cases.draw(member, shape, decay))


@pytest.mark.parametrize("length", [1, 64, 129])
def test_fp16(length):
    drawn = cases.draw(WHOLE, (1, length, 1, 64, 64), "usual", torch.float16)
    assert_right(WHOLE, *drawn, most=2e-3)


@pytest.mark.parametrize(
    "gates", [{"g": "", "b": "k", "w": ""}, {"g": "k", "b": "", "w": "v"}, {"w": "v"}, {"b": "k"}]
)
def test_any_mix_of_gates(gates):
    member = cases.Member("chunk_gdn2", gates, WHOLE.options)
    inputs, upstream = cases.draw(member, SMALL, "weak")
    del inputs["initial_state"]
    assert_right(member, inputs, upstream)


@pytest.mark.parametrize(
    ("values", "gradients"), [(1e-6, 1e-9), (1e6, 1e5), (1e-30, 1), (1, 1e-30)]
)
def test_sizes_beyond_fp16(values, gradients):
    inputs, upstream = cases.draw(DELTA_NET, SMALL)
    inputs["v"] *= values
    inputs["initial_state"] *= values
    assert_right(DELTA_NET, inputs, [gradient * gradients for gradient in upstream])


@pytest.mark.parametrize("member", [WHOLE, DELTA_NET])
def test_a_gate_that_forgets_all_and_one_that_grows(member):
    inputs, upstream = cases.draw(member, SMALL, "weak")
    inputs["g"][0, [20, 64], 0] = -math.inf
    inputs["g"][0, 30, 1] = 2
    assert_right(member, inputs, upstream)


def test_padding_does_not_drown_a_tiny_dg():
    inputs, (of_o, of_state) = cases.draw(DELTA_NET, SMALL, "all strong")
    inputs["g"][:, -3:] = of_o[:, -3:] = 0
    assert_right(DELTA_NET, inputs, (of_o, 0 * of_state))


def test_a_pair_of_tokens_leaves_nothing_in_dg_outside_it():
    inputs, (of_o, of_state) = cases.draw(WHOLE, (1, 64, 1, 64, 64), "weak")
    inputs["g"][:, 8] = -12
    actual, expected = (run(WHOLE, inputs, (of_o, of_state))["dg"] for run in (ours, oracle))
    assert (actual - expected)[:, 8].abs().max() < 2e-6 * expected.abs().max()


def test_more_stepwise_heads_than_blocks():
    inputs, upstream = cases.draw(DELTA_NET, (1, 2, 130, 64, 64))
    inputs["g"][0, 1, [0, 1, 128, 129]] = 1
    assert_right(DELTA_NET, inputs, upstream)


def test_a_state_that_outgrows_fp16():
    inputs, upstream = cases.draw(DELTA_NET, SMALL, "weak")
    inputs["k"][0, :, 0] = inputs["k"][0, 0, 0]
    inputs["beta"][0, :, 0] = 2.5
    assert_right(DELTA_NET, inputs, upstream)


@pytest.mark.parametrize("name", ["q", "k", "v", "g", "b", "w"])
def test_a_nan_reaches_only_what_depends_on_it(name):
    inputs, upstream = cases.draw(WHOLE, (1, 20, 2, 64, 64))
    inputs[name][0, 9, 1, 5] = math.nan
    actual, expected = ours(WHOLE, inputs, upstream), oracle(WHOLE, inputs, upstream)
    assert expected["o"].isnan().any()
    for key, value in expected.items():
        close = {"atol": 0.01, "rtol": 0.01, "equal_nan": True, "msg": key}
        torch.testing.assert_close(actual[key].double(), value, **close)


def test_a_head_has_the_same_bits_in_any_batch():
    inputs, upstream = cases.draw(WHOLE, (2, 70, 1, 64, 64))
    inputs["v"][1] *= 1000
    together = ours(WHOLE, inputs, upstream)
    alone = ours(WHOLE, {n: x[:1] for n, x in inputs.items()}, [x[:1] for x in upstream])
    assert [name for name in alone if not torch.equal(alone[name], together[name][:1])] == []


def on_device(member=DELTA_NET, shape=SMALL):
    inputs, _ = cases.draw(member, shape)
    return {name: tensor.cuda() for name, tensor in inputs.items()}


def assert_near(actual, expected):
    assert cases.errors_of({"": actual}, {"": expected.cpu().double()})[""] < 1e-2


@pytest.mark.parametrize("used", [0, 1])
def test_a_loss_on_one_output(used):
    inputs, _ = cases.draw(DELTA_NET, SMALL, "weak")
    gradients = []
    for run, to in (
        (gated_delta.chunk_gated_delta_rule, "cuda"),
        (cases.step_by_step, torch.float64),
    ):
        moved = {name: x.to(to).requires_grad_() for name, x in inputs.items()}
        outputs = run(**moved, output_final_state=True, **DELTA_NET.options)
        gradients += torch.autograd.grad(outputs[used].sum(), moved["k"])
    assert_near(*gradients)


def test_positional_arguments_grouped_values_and_a_transposed_state():
    q, k, v, g, beta, state = on_device(shape=(1, 70, 2, 64, 128)).values()
    q, k = q[:, :, :1], k[:, :, :1]
    run = gated_delta.chunk_gated_delta_rule
    o, final = run(
        q, k, v, g, beta, 0.25, state.mT, True, True, state_v_first=True, cp_context=None
    )
    q, k, v, g, beta, state = (x.cpu().double() for x in (q, k, v, g, beta, state))
    q, k = q.expand(-1, -1, 2, -1), k.expand(-1, -1, 2, -1)
    expected = cases.step_by_step(q, k, v, state, g=g, beta=beta, **DELTA_NET.options)
    assert_near(o, 2 * expected[0])
    assert_near(final.mT, expected[1])


def test_packed_sequences_start_afresh_and_may_be_empty():
    inputs = on_device(cases.MEMBERS["SSD"])
    states = inputs.pop("initial_state").repeat(3, 1, 1, 1)
    options = {"output_final_state": True, "cu_seqlens": torch.tensor([0, 9, 9, 70]).cuda()}
    o, finals = gated_delta.chunk_simple_gla(**inputs, initial_state=states, **options)
    last = {name: tensor[:, 9:] for name, tensor in inputs.items()}
    alone, absent = gated_delta.chunk_simple_gla(**last, initial_state=states[:1])
    assert torch.equal(o[:, 9:], alone) and absent is None
    assert torch.equal(finals[1], states[1])


def test_the_members_with_fixed_gates():
    q, k, v, _, beta, _ = on_device().values()
    q, k = q.abs() / 8, k.abs() / 8
    wide = [x.cpu().double() for x in (q, k, v)]
    gamma = torch.tensor([-0.5, -0.01])
    o, _ = gated_delta.chunk_simple_gla(q, k, v, g_gamma=gamma.cuda())
    assert_near(o, cases.step_by_step(*wide, g=gamma.expand(1, 70, 2))[0])
    o, _ = gated_delta.chunk_delta_rule(q, k, v, beta)
    assert_near(o, cases.step_by_step(*wide, beta=beta.cpu().double())[0])


def test_normalised_linear_attention_whose_numerator_outgrows_fp16():
    def reference(q, k, v):
        o, state = cases.step_by_step(q, k, v)
        return o / cases.step_by_step(q, k, torch.ones_like(v))[0], state

    q, k, v, of_o = torch.randn(4, 1, 150, 1, 64)
    inputs = [x.half() for x in (10 * F.elu(q) + 10, 10 * F.elu(k) + 10, v + 1)]
    results = []
    for run, to in (gated_delta.chunk_linear_attn, "cuda"), (reference, torch.float64):
        leaves = [x.to(to).requires_grad_() for x in inputs]
        o = run(*leaves)[0]
        results.append([o.detach(), *torch.autograd.grad(o, leaves, of_o.half().to(to))])
    for actual, expected in zip(*results, strict=True):
        assert_near(actual, expected)


@pytest.mark.parametrize("least", [None, -5.0])
def test_raw_gates_under_autocast(least):
    q, k, v, g, beta, _ = on_device(cases.MEMBERS["KDA"]).values()
    rate, bias = torch.randn(2, 1), torch.randn(2, 64)
    raw = {"A_log": rate.flatten().cuda(), "dt_bias": bias.flatten().cuda(), "lower_bound": least}
    raw |= dict.fromkeys(
        ["use_gate_in_kernel", "use_beta_sigmoid_in_kernel", "allow_neg_eigval"], True
    )
    with torch.autocast("cuda", torch.bfloat16):
        o, _ = gated_delta.chunk_kda(q.float(), k, v, g, beta, **raw, **WHOLE.options)
    q, k, v, g, beta = (x.cpu().double() for x in (q, k, v, g, beta))
    g = least * (rate.exp() * (g + bias)).sigmoid() if least else -rate.exp() * F.softplus(g + bias)
    assert_near(o, cases.step_by_step(q, k, v, g=g, beta=2 * beta.sigmoid(), **WHOLE.options)[0])


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"v": lambda v: v[..., :32]}, ValueError, "head sizes of 64 and 128 .* dv is 32"),
        ({"v": lambda v: v.float()}, TypeError, "all be bfloat16 or all be float16"),
        ({"g": lambda g: g.double()}, TypeError, "g must be bfloat16, float16 or float32"),
        ({"g": lambda g: g[:, 1:]}, ValueError, r"g must be \[1, 70, 2\] or \[1, 70, 2, 64\]"),
        ({"k": lambda k: k[0]}, ValueError, r"q and k must be \[batch, length, heads, dk\]"),
        ({"k": lambda k: k.cpu()}, ValueError, "k is on cpu"),
        ({"q": lambda q: q.cpu()}, ValueError, "need a CUDA device"),
        ({"initial_state": lambda s: s[0]}, ValueError, r"which is \[1, 2, 64, 64\]"),
        ({"use_graph": lambda _: True}, ValueError, "use_graph is not supported"),
        ({"beta": lambda _: None}, TypeError, "beta must be a tensor"),
        ({"cu_seqlens": lambda _: torch.tensor([0, 80])}, ValueError, "must rise from 0 to the"),
    ],
)
def test_what_is_not_supported_is_named(change, error, words):
    inputs = on_device()
    inputs |= {name: changed(inputs.get(name)) for name, changed in change.items()}
    with pytest.raises(error, match=words):
        gated_delta.chunk_kda(**inputs)


def test_architectures():
    capabilities = (8, 0), (8, 9), (9, 0), (10, 0), (12, 0)
    assert [*map(function.target_of, capabilities)] == ["80", "89", "90a", "100a", "120"]
    with pytest.raises(RuntimeError, match=r"sm_75 is not supported.*sm_80.*sm_100"):
        function.target_of((7, 5))


def test_training_follows_the_reference():
    actual, expected = training.both_curves()
    assert expected[-1] < 0.7 * expected[0]
    assert actual == pytest.approx(expected, rel=training.MOST_DIFFERENCE)
