"""The operators of tolerance_quality.py: their references, shapes, right styles and bugs."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch.nn import functional

Tensor = torch.Tensor
Shapes = Callable[[random.Random], list[tuple[int, int]]]

PRECISE, INTRINSICS, NARROW, SERIAL = range(4)
SCALAR_STYLES = (PRECISE, INTRINSICS, NARROW)


@dataclass
class Operator:
    name: str
    reference: Callable[..., Tensor]
    function: str  # in kernels.cu
    which: int
    shapes: Shapes
    styles: tuple[int, ...] = SCALAR_STYLES  # bugs are planted in the first
    published_bugs: dict[str, int] = field(default_factory=dict)
    subtle_bugs: dict[str, int] = field(default_factory=dict)


def rows(draw: random.Random) -> list[tuple[int, int]]:
    return [(draw.choice([1, 2, 7, 16]), draw.choice([3, 46, 256, 1025, 4099]))]


def factors(draw: random.Random) -> list[tuple[int, int]]:
    depth = draw.choice([3, 16, 64, 257, 1024, 4096])
    return [(draw.choice([1, 2, 7, 32]), depth), (depth, draw.choice([1, 2, 15, 32]))]


def heads(draw: random.Random) -> list[tuple[int, int]]:
    keys, head = draw.choice([1, 3, 16, 256]), draw.choice([8, 16, 64])
    return [(draw.choice([1, 2, 8]), head), (keys, head), (keys, head)]


def inputs_for(operator: Operator, dtype: torch.dtype, seed: str) -> list[Tensor]:
    draw = random.Random(seed)
    torch.manual_seed(draw.getrandbits(32))
    values = draw.choice([torch.randn, torch.rand, lambda shape: 2 * torch.rand(shape) - 1])
    scale = draw.choice([0.1, 1, 1, 3])
    return [(scale * values(shape)).to(dtype) for shape in operator.shapes(draw)]


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return (q @ k.T * q.shape[1] ** -0.5).softmax(1) @ v


def activation(name: str, reference: Callable[..., Tensor], which: int, **bugs: dict) -> Operator:
    return Operator(name, reference, "activation", which, rows, **bugs)


def row_operator(name: str, reference: Callable[..., Tensor], which: int, **bugs: dict) -> Operator:
    return Operator(name, reference, "rows", which, rows, (*SCALAR_STYLES, SERIAL), **bugs)


# Constants are chosen on the first list, and figures reported on the second.
TUNING = [
    row_operator(
        "layer norm",
        lambda x: functional.layer_norm(x, x.shape[1:]),
        1,
        subtle_bugs={"n - 1 in the variance": 2, "epsilon 1e-6 for 1e-5": 3},
    ),
    row_operator("L2 norm", functional.normalize, 3, published_bugs={"no square root": 1}),
    Operator(
        "serial matmul",
        torch.matmul,
        "product",
        0,
        factors,
        (SERIAL,),
        subtle_bugs={"last term dropped": 2, "fp16 accumulator": 3},
    ),
    Operator("attention", attention, "attention", 0, heads, published_bugs={"no 1/sqrt(d)": 1}),
    activation(
        "tanh GELU",
        lambda x: functional.gelu(x, approximate="tanh"),
        1,
        published_bugs={"no 0.5": 1},
    ),
    activation("leaky ReLU", functional.leaky_relu, 3, published_bugs={"slope 0.1": 1}),
    activation("sigmoid", torch.sigmoid, 5),
    activation("ELU", functional.elu, 7),
]
HELD_OUT = [
    row_operator(
        "softmax",
        lambda x: x.softmax(1),
        0,
        published_bugs={"padding in the sum": 1, "padding read as zeros": 2},
        subtle_bugs={"last term dropped": 3},
    ),
    row_operator(
        "RMS norm",
        lambda x: functional.rms_norm(x, x.shape[1:], eps=1e-5),
        2,
        published_bugs={"no square root": 1},
        subtle_bugs={"n - 1 in the mean": 2, "epsilon 1e-6 for 1e-5": 3},
    ),
    Operator(
        "tiled matmul",
        torch.matmul,
        "product",
        0,
        factors,
        (PRECISE, NARROW),
        published_bugs={"= for +=": 1},
        subtle_bugs={"last term dropped": 2, "fp16 factors": 4},
    ),
    Operator(
        "flash attention",
        functional.scaled_dot_product_attention,
        "attention",
        1,
        heads,
        published_bugs={"accumulator not rescaled": 2},
    ),
    activation(
        "GELU", functional.gelu, 0, published_bugs={"no 0.5": 1}, subtle_bugs={"tanh for erf": 2}
    ),
    activation("SiLU", functional.silu, 2, published_bugs={"sigmoid(2x)": 1}),
    activation("ReLU", torch.relu, 4),
    activation("tanh", torch.tanh, 6),
]
