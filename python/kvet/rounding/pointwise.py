"""How far rounding, an intrinsic or a textbook formula can move an elementwise operator."""

from typing import Any

import torch

from kvet.rounding.noise import Noise, sizes_of

# Regrouped, as when a norm is folded into a scale and a shift, a sum errs by its terms' size.
_SUMS = {"add", "sub", "rsub", "addcmul", "addcdiv", "lerp", "remainder", "fmod"}
# __expf and __powf scale the exponent first, so the error grows with the result's logarithm.
_EXPONENTIALS = {"exp", "exp2", "pow", "sigmoid", "silu", "cosh", "sinh", "erfc", "mish"}
# __sinf and __logf have an absolute error, and the first reduces its argument in fp32.
_PERIODIC = {"sin", "cos", "tan"}
_LOGARITHMS = {"log", "log2", "log10"}
# These are often written with a sum that has a 1 in it, such as exp(x) - 1.
_BESIDE_ONE = {
    *("expm1", "log1p", "elu", "celu", "softplus", "log_sigmoid_forward", "logaddexp", "logit"),
    *("tanh", "sinh", "asinh", "atanh", "erf", "erfc", "hardsigmoid"),
}
_TIMES_SUCH_A_SUM = {"gelu", "mish", "hardswish"}
_EXACT_IN_WHOLE_NUMBERS = {"add", "sub", "rsub", "mul", "div", "pow", "remainder", "fmod"}
_LARGEST_EXACT = 1 << 24


def is_whole(tensor: torch.Tensor) -> bool:
    """Masks, counts and positions are exact in any kernel, and are then compared for equality."""
    if tensor.is_complex() or tensor.numel() == 0:
        return False
    corner = tensor[(0,) * max(tensor.dim() - 1, 0)].flatten()[:64]
    if corner.frac().any() or tensor.frac().any():
        return False
    return bool(tensor.abs().max() < _LARGEST_EXACT)


def argument_sizes(name: str, args: tuple[Any, ...]) -> torch.Tensor | None:
    """What `deviation` needs of the arguments, taken before an operator overwrites them."""
    needed = name in _SUMS or name in _PERIODIC or name in _TIMES_SUCH_A_SUM
    return sizes_of(args[0]) if needed and isinstance(args[0], torch.Tensor) else None


def deviation(
    noise: Noise, name: str, result: torch.Tensor, argument: torch.Tensor | None, options: Any
) -> torch.Tensor | None:
    if name in _EXACT_IN_WHOLE_NUMBERS and is_whole(result):
        return None
    amplitudes = noise.amplitudes
    total = noise.rounding(result)
    if name in _EXPONENTIALS:
        sizes = sizes_of(result)
        total.add_(torch.xlogy(sizes, sizes).abs_(), alpha=amplitudes.fine / 4)
    if name in _PERIODIC or name in _LOGARITHMS:
        total.add_(amplitudes.fine)
    if name in _BESIDE_ONE:
        total.add_(amplitudes.unit / 2)
    if name in ("tanh", "mish"):
        total.add_(sizes_of(result), alpha=amplitudes.tanh)
    if argument is None:
        return total
    if name in _SUMS or name in _PERIODIC:
        return total.add_(argument, alpha=amplitudes.fine / 4)
    if name == "gelu" and options.get("approximate") == "tanh":
        total.add_(argument * argument.clamp(max=1), alpha=amplitudes.tanh / 2)
    return total.add_(argument, alpha=amplitudes.unit / 2)
