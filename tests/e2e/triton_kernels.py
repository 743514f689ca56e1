"""Triton kernels for test_triton.py, as the top of a solution, and for cuda_suite/."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice


def tuned(*blocks, **options):
    configs = [triton.Config({"BLOCK": block}, num_warps=2) for block in blocks]
    return triton.autotune(configs, key=["n"], **options)


def over(kernel, x, y, **constants):
    kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, y, x.numel(), **constants)
    return y


@triton.jit
def twice(x, y, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK >= 32)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)  # a block's extent
    tl.store(y + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)


@triton.jit
def twice_unmasked(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i)  # no mask
    tl.store(y + i, 2 * values, mask=i < n)


@triton.jit
def add_twice(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(y + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)  # adds to the output


@triton.jit
def twice_in_place(x, y, n, BLOCK: tl.constexpr):
    """With fewer elements than threads, several warps load each, and one of them stores it."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(y + i, mask=i < n), mask=i < n)


@triton.jit
def twice_through_memory(x, y, n, scratch, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    i, mirrored = start + tl.arange(0, BLOCK), start + BLOCK - 1 - tl.arange(0, BLOCK)
    tl.store(scratch + i, tl.load(x + i))  # for another warp
    tl.store(y + mirrored, 2 * tl.load(scratch + mirrored))  # with no barrier


@triton.jit
def twice_in_groups(x, y, columns, BLOCK: tl.constexpr):
    """It needs whole groups of eight tiles down the rows."""
    group, place = (
        tl.program_id(0) // (8 * columns // BLOCK),
        tl.program_id(0) % (8 * columns // BLOCK),
    )
    rows = (group * 8 + place % 8) * BLOCK + tl.arange(0, BLOCK)[:, None]
    i = rows * columns + place // 8 * BLOCK + tl.arange(0, BLOCK)
    inside = rows < tl.num_programs(0) // (columns // BLOCK) * BLOCK
    tl.store(y + i, 2 * tl.load(x + i, mask=inside), mask=inside)


@triton.jit
def greatest(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y, tl.maximum(tl.load(y), tl.max(tl.load(x + i))))  # in every program


@triton.jit
def normalised_relu(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + i)
    mean = tl.sum(row) / BLOCK
    variance = tl.sum(row * row) / BLOCK - mean * mean
    tl.store(y + i, tl.maximum((row - mean) * tl.rsqrt(variance + 1e-5), 0))


@triton.jit
def tanh(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, libdevice.tanh(tl.load(x + i, mask=i < n)), mask=i < n)


@triton.jit
def product(a, b, c, m, n, k, PRECISION: tl.constexpr, BLOCK: tl.constexpr, STEP: tl.constexpr):
    row, column = tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK
    left = tl.make_block_ptr(a, (m, k), (k, 1), (row, 0), (BLOCK, STEP), (1, 0))
    right = tl.make_block_ptr(b, (k, n), (n, 1), (0, column), (STEP, BLOCK), (1, 0))
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for _ in range(0, k, STEP):
        x = tl.load(left, boundary_check=(0, 1), padding_option="zero")
        y = tl.load(right, boundary_check=(0, 1), padding_option="zero")
        total += tl.dot(x, y, input_precision=PRECISION)  # on tensor cores
        left, right = tl.advance(left, (0, STEP)), right.advance((STEP, 0))
    out = tl.make_block_ptr(c, (m, n), (n, 1), (row, column), (BLOCK, BLOCK), (1, 0))
    tl.store(out, total.to(out.dtype.element_ty), boundary_check=(0, 1))


def multiply(a, b, precision="tf32", step=16, **options):
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty(m, n, dtype=a.dtype, device=a.device)
    grid = triton.cdiv(m, 32), triton.cdiv(n, 32)
    product[grid](a, b, c, m, n, k, precision, 32, step, **options)
    return c


@triton.jit
def scaled_product(a, b, c, k):
    """Descriptors of 128 lines: fp8 in `a`, and fp4 in `b`, which TMA pads and 2 scales."""
    ones, total = tl.full((128, 4), 127, tl.uint8), tl.zeros((128, 128), tl.float32)
    for i in range(0, k, 128):
        x, y = a.load([0, i]), b.load([0, i // 2])
        total = tl.dot_scaled(x, ones, "e4m3", y.T, ones + 1, "e2m1", total)
    c.store([0, 0], total)


@triton.jit
def add_tiles(a, b, c, m, n, BLOCK: tl.constexpr):
    """`a` is a descriptor that the host has made."""
    b = tl.make_tensor_descriptor(b, [m, n], [n, 1], [BLOCK, BLOCK])
    c = tl.make_tensor_descriptor(c, [m, n], [n, 1], [BLOCK, BLOCK])
    row, column = tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK
    c.store([row, column], a.load([row, column]) + b.load([row, column]))
