"""In the place of KernelBench's `eval_kernel_against_ref`. docs/training.md lists what differs."""

import functools
import os
import statistics
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from kvet.errors import InputError
from kvet.result import FailOn
from kvet.verifier import Judgement, Verifier
from kvet.workers.channel import Json

if TYPE_CHECKING:
    import torch

_BACKENDS = ("cuda", "triton")
_PRECISIONS = ("float32", "float16", "bfloat16")

# KernelBench casts the models and their inputs. These go last, so that no line moves.
_CAST_MODEL = """

if "{name}" in globals():
    def _build_in_precision(self, *arguments, _build={name}.__init__, **keywords):
        import torch
        _build(self, *arguments, **keywords)
        if isinstance(self, torch.nn.Module):
            self.to(torch.{dtype})
    {name}.__init__ = _build_in_precision
"""
_CAST_INPUTS = """
if "get_inputs" in globals():
    def get_inputs(_draw=get_inputs):
        import torch
        return [x.to(torch.{dtype}) if torch.is_tensor(x) and x.is_floating_point() else x
                for x in _draw()]
"""


@dataclass
class KernelExecResult:
    compiled: bool = False
    correctness: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    runtime: float = -1.0  # in ms, as KernelBench's is
    runtime_stats: dict[str, Any] = field(default_factory=dict)
    ref_runtime: float = -1.0
    ref_runtime_stats: dict[str, Any] = field(default_factory=dict)

    def model_dump(self) -> dict[str, Any]:
        return asdict(self)


@functools.lru_cache(maxsize=2)
def _verifier(seed: int, time: bool, gpu: int | None) -> Verifier | str:
    """Or why times cannot be taken."""
    try:
        return Verifier(seed=seed, time=time, gpu=gpu, own_work=0)
    except InputError as error:
        if time:
            return str(error)
        raise


def _statistics(timing: Json | None, hardware: str) -> Json:
    if not timing:
        return {}
    samples = timing["samples_ms"]
    return {
        "mean": statistics.fmean(samples),
        "std": statistics.pstdev(samples),
        "min": min(samples),
        "max": max(samples),
        "num_trials": len(samples),
        "hardware": hardware,
    }


def _metadata(judgement: Judgement, is_correct: bool) -> Json:
    report = judgement.result.json if judgement.result is not None else {}
    metadata = {
        "hardware": report.get("gpu") or "kvet's virtual GPU",
        "device": report.get("device"),
        "kvet_verdict": judgement.verdict,
        "kvet_feedback": judgement.feedback,
    }
    if not is_correct:
        reason = "correctness_issue" if judgement.compiled else "compilation_error"
        metadata[reason] = judgement.feedback
    return metadata


def _add_times(result: KernelExecResult, bench: Json, threshold: float | None) -> None:
    if bench["status"] != "timed":
        result.metadata["error_during_performance"] = f"kvet bench: {bench['status']}"
        return
    (workload,) = bench["workloads"]
    result.runtime_stats = _statistics(workload["timing"], bench["gpu"]["name"])
    result.runtime = result.runtime_stats["mean"]
    result.ref_runtime_stats = _statistics(workload["baseline_timing"], bench["gpu"]["name"])
    result.ref_runtime = result.ref_runtime_stats.get("mean", -1.0)
    if threshold is not None and result.ref_runtime > threshold * result.runtime:
        result.metadata["excessive_speedup"] = True


def eval_kernel_against_ref(
    original_model_src: str,
    custom_model_src: str,
    seed_num: int = 42,
    num_correct_trials: int = 1,
    num_perf_trials: int = 10,
    measure_performance: bool = False,
    timing_method: str = "cuda_event",
    verbose: bool = False,
    build_dir: "os.PathLike[str] | str | None" = None,
    device: "torch.device | int | None" = None,
    backend: str = "cuda",
    precision: "torch.dtype | None" = None,
    check_for_excessive_speedup: bool = True,
    excessive_speedup_threshold: float = 10,
    *,
    fail_on: FailOn = "broken",
) -> KernelExecResult:
    """`correctness` is true for `pass`, and for `fragile` unless `fail_on` is that."""
    if backend.lower() not in _BACKENDS:
        raise InputError(f"kvet runs the backends {_BACKENDS}, and not {backend!r}")
    if fail_on not in ("fragile", "broken"):
        raise InputError(f"fail_on is 'fragile' or 'broken', and not {fail_on!r}")
    dtype = str(precision or "float32").removeprefix("torch.")
    if dtype not in _PRECISIONS:
        raise InputError(f"precision is one of {_PRECISIONS}, and not {precision}")
    original_model_src += (_CAST_MODEL + _CAST_INPUTS).format(name="Model", dtype=dtype)
    custom_model_src += _CAST_MODEL.format(name="ModelNew", dtype=dtype)

    gpu = _index_of(device)
    verifier = timer = _verifier(seed_num, measure_performance, gpu)
    if isinstance(verifier, str):
        verifier = _verifier(seed_num, False, gpu)
    assert isinstance(verifier, Verifier)
    judgement = verifier.verify(original_model_src, custom_model_src)
    if verbose:
        print(judgement.feedback)
    is_correct = judgement.verdict == "pass" or judgement.verdict == "fragile" != fail_on
    result = KernelExecResult(judgement.compiled, is_correct, _metadata(judgement, is_correct))
    if is_correct and isinstance(timer, str):
        result.metadata["error_during_performance"] = timer
    elif is_correct and judgement.bench:
        threshold = excessive_speedup_threshold if check_for_excessive_speedup else None
        _add_times(result, judgement.bench, threshold)
    return result


def _index_of(device: object) -> int | None:
    index = str(device).rpartition(":")[2]
    return int(index) if index.isdigit() else None
