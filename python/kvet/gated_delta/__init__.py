"""Gated delta recurrences and their gradients, on kvet's kernels: see docs/gated-delta.md."""

from kvet.gated_delta.family import (
    chunk_delta_rule,
    chunk_gated_delta_rule,
    chunk_gdn2,
    chunk_gla,
    chunk_kda,
    chunk_linear_attn,
    chunk_simple_gla,
)
from kvet.gated_delta.function import GatedDelta

__all__ = [
    "GatedDelta",
    "chunk_delta_rule",
    "chunk_gated_delta_rule",
    "chunk_gdn2",
    "chunk_gla",
    "chunk_kda",
    "chunk_linear_attn",
    "chunk_simple_gla",
]
