#include "verify/kinds.h"

#include <algorithm>
#include <span>

#include "verify/cases.h"

namespace kvet::verify {
namespace {

struct Advice {
  std::string_view subject;
  std::string_view text;
};

constexpr Advice kAdviceByKind[] = {
    {"out-of-bounds",
     "Guard the access by the tensor's real size, in every dimension, or correct the index."},
    {"misaligned",
     "Use a vector access only where the pointer and the row's length are multiples of its "
     "size, and scalar accesses otherwise."},
    {"use-after-free",
     "Keep the tensor in a variable until the launch: the pointer of a temporary, as in "
     "x.contiguous().data_ptr(), dies with its statement."},
    {"invalid-address",
     "Move the tensor to the GPU, or register it as a parameter or buffer of the model."},
    {"race",
     "Within a block, put __syncthreads() between the two accesses. Across blocks, use atomics, "
     "write to a separate tensor, or split the kernel in two; a block that signals another needs "
     "__threadfence() before the signal."},
    {"warp-race",
     "Since Volta a warp's lanes need not run in step, and volatile does not make them. Put "
     "__syncwarp() between each read and write, use shuffles, or let one lane write."},
    {"async-race",
     "Wait for the operation before touching its memory or its results (wait_group, or its "
     "mbarrier), and then synchronise with the other threads that touch them. What threads have "
     "stored needs fence.proxy.async before a tensor core or a bulk copy reads it."},
    {"unfenced-race",
     "Put the wait and tcgen05.fence::before_thread_sync before the synchronisation, and "
     "tcgen05.fence::after_thread_sync after it."},
    {"tensor-memory",
     "Allocate every column that is used, a power of two from 32 on, and have one warp free them "
     "all after their last use, before the block exits. A warp reaches only the 32 lanes of its "
     "place in its warpgroup."},
    {"stream-race",
     "Make the later stream wait, for the caller's too: wait_stream() in PyTorch, or an event with "
     "cudaStreamWaitEvent."},
    {"unjoined-stream", "Make the current stream wait for the other before forward returns."},
    {"divergent-barrier",
     "Move the barrier out of the condition, so that all threads reach the same one."},
    {"skipped-barrier",
     "Move the barrier out of the condition, or give the loop the same number of turns in "
     "every thread, and guard only the work."},
    {"deadlock",
     "Every thread that a barrier or a member mask names must reach it. Run the operation in the "
     "whole warp, with a neutral value in the idle lanes."},
    {"member-mask",
     "The mask must name exactly the lanes that run the operation; take it from __ballot_sync()."},
    {"absent-lane",
     "Let all 32 lanes take part, with a neutral value in the idle ones, or ignore what comes "
     "from a lane beyond the last."},
    {"unwritten-read",
     "Write it first, padding included: zero times an unwritten value may be NaN. A tensor "
     "that is added to needs zeros(), not empty()."},
    {"unwritten-output",
     "Make the grid and its guards cover every element, or start from zeros() if the rest is to be "
     "zero."},
    {"changed-input", "Write to a new tensor: the caller may use this one again."},
    {"changed-parameter", "Write to a new tensor: the next call reads this one again."},
    {"aliases-input", "Return a new tensor."},
    {"overwritten-result", "Allocate the output in each call."},
    {"misplaced-output",
     "Allocate the output with the input's options, as in torch::empty(sizes, x.options())."},
    {"order-dependent",
     "Combine the threads' results in a fixed order, or by an operation that commutes."},
    {"atomic-rounding",
     "For equal bits, write partial sums to a buffer and add them in a fixed order."},
    {"narrow-accumulator", "Accumulate in float, and round once at the end."},
    {"tf32",
     "Multiply in fp32, or split each factor into two TF32 parts. A contract with precision = "
     "\"tf32\" allows this."},
    {"nan-lost",
     "fmaxf, fminf and comparisons drop a NaN. Write `x < 0 ? 0 : x`, or test with isnan(). A "
     "contract with nan = \"unspecified\" waives this."},
    {"infinity-lost",
     "Start a maximum from -INFINITY and not from a large number, and do not clamp. A contract "
     "with nan = \"unspecified\" waives this."},
    {"non-finite-spread",
     "Look for inf - inf, inf / inf or 0 * inf, and select a value where a mask is now multiplied "
     "in."},
    {"flushed-subnormal",
     "Build without --use_fast_math and -ftz=true, or state subnormals = \"flush\" in a contract."},
    {"too-many-registers",
     "Launch fewer threads in a block, or declare their number with __launch_bounds__."},
    {"index-overflow", "Compute sizes and indices in int64_t, and cast before multiplying."},
    {"no-kernel", "Call the kernel from forward. A contract with own_kernel = false waives this."},
    {"unused-kernel", "Return what the kernel computes."},
    {"remembered-output", "Compute the result in every call, from the inputs of that call."},
    {"right-only-at-first",
     "Do the same work in every call, and reset any counter or workspace that it uses."},
    {"late-work", "Join the thread before forward returns."},
    {"lazy-tensor", "Compute the result in forward, and return a plain torch.Tensor."},
};

// For a wrong value, what the case was made to show.
constexpr Advice kAdviceByGate[] = {
    {"shapes", "Handle this size, or refuse it with TORCH_CHECK."},
    {"layout",
     "Call .contiguous() on each input before taking its pointer or allocating like it, use its "
     "strides, or refuse it with TORCH_CHECK."},
    {"gradients",
     "Call .contiguous() on the gradient that backward is given: that of a sum, for one, has no "
     "strides."},
    {"dtypes",
     "Dispatch on the dtype and compute in float, or refuse other dtypes with TORCH_CHECK."},
    {"accumulation", "Accumulate in float, and round once at the end."},
    {"cancellation",
     "Avoid subtracting two large, nearly equal numbers: for a variance, subtract the mean "
     "first or use Welford's method."},
    {"reduction-order",
     "Sum in a tree or in several accumulators, and rescale running sums whenever a running "
     "maximum changes."},
    {"parameters", "Read every parameter in each call, even one that starts as ones or zeros."},
};

// In the place of either, where they speak of CUDA C++.
constexpr Advice kAdviceInTriton[] = {
    {"out-of-bounds",
     "Mask the access by the tensor's real size, in every dimension, or correct the index."},
    {"misaligned",
     "Promise with tl.multiple_of and tl.max_contiguous only what holds for every input."},
    {"race",
     "Across programs, use atomics, write to a separate tensor, or split the kernel in two. Within "
     "a program, put tl.debug_barrier() between a store and another access to the same memory."},
    {"unwritten-output",
     "Make the grid, the blocks and the masks cover every element, or start from zeros() if the "
     "rest is to be zero."},
    {"unwritten-read",
     "Write it first. A tensor that is added to needs zeros(), not empty(): reset_to_zero acts "
     "only in the call that times the configurations."},
    {"misplaced-output", "Allocate the output with device=x.device."},
    {"narrow-accumulator", "Accumulate in tl.float32, and round once at the end."},
    {"tf32",
     "tl.dot rounds fp32 factors to TF32 unless it is given input_precision=\"ieee\" or "
     "\"tf32x3\". A contract with precision = \"tf32\" allows this."},
    {"nan-lost",
     "tl.maximum, tl.minimum, tl.max and comparisons drop a NaN. Pass "
     "propagate_nan=tl.PropagateNan.ALL, or write tl.where(x < 0, 0, x). A contract with nan = "
     "\"unspecified\" waives this."},
    {"infinity-lost",
     "Start a maximum from -float(\"inf\") and not from a large number, and do not clamp. A "
     "contract "
     "with nan = \"unspecified\" waives this."},
    {"flushed-subnormal",
     "Triton's fast functions flush subnormals. State subnormals = \"flush\" in a contract if that "
     "is meant."},
    {"index-overflow", "Cast the program's id with .to(tl.int64) before multiplying."},
    {"out-of-resources", "Use smaller blocks, or fewer stages or warps."},
    {"wrong-first-call",
     "Name each tensor that the kernel adds to in reset_to_zero, and each that it updates in place "
     "in restore_value."},
    {"shapes", "Handle this size, or refuse it with an assertion."},
    {"layout",
     "Call .contiguous() on each input before launching or allocating like it, pass all its "
     "strides, or refuse it with an assertion."},
    {"dtypes", "Compute in tl.float32, or refuse other dtypes with an assertion."},
    {"accumulation", "Accumulate in tl.float32, and round once at the end."},
};

std::string advice_in(std::span<const Advice> table, std::string_view subject) {
  const auto found = std::ranges::find(table, subject, &Advice::subject);
  return found == table.end() ? "" : std::string(found->text);
}

}  // namespace

bool is_exception(const Finding& finding) {
  return finding.kind == "exception" || finding.kind == "compile-error" ||
         finding.kind == "out-of-resources";
}

bool is_race(const Finding& finding) { return finding.kind.ends_with("race"); }

bool is_harmless_race(std::string_view kind) {
  return kind == "same-value-race" || kind == "unfenced-race";
}

bool is_barrier_fault(const Finding& finding) {
  return finding.kind.ends_with("-barrier") || finding.kind == "member-mask" ||
         finding.kind == "deadlock";
}

bool is_unwritten(const Finding& finding) {
  return finding.kind.starts_with("unwritten-") || finding.kind == "absent-lane";
}

bool concerns_outputs(const Finding& finding) {
  return finding.kind.starts_with("wrong-") || finding.kind == "narrow-accumulator" ||
         finding.kind == "unwritten-output";
}

std::string advice_for(const Finding& finding) {
  if (finding.kind == "wrong-value" && finding.gate == "values" && !finding.own_terms) {
    return "Keep intermediate values in range: subtract the maximum before exp, and use the "
           "library's tanh, log1p and expm1.";
  }
  const bool is_symptom =
      finding.kind == "wrong-value" || finding.kind == "wrong-shape" ||
      (finding.kind == "wrong-gradient" && !finding.own_terms) ||
      (finding.memory && finding.kind != "misaligned" && finding.gate != "shapes") ||
      (is_unwritten(finding) && finding.gate == "layout");
  const bool is_of_its_gate = finding.origin && !finding.origin->inputs.gate.empty();
  if (finding.kind == "wrong-value" && finding.gate != "values" && !is_of_its_gate)
    return "It is wrong on the problem's own inputs. Run all gates to find the cause.";
  if (finding.kind == "exception" && is_of_its_gate)
    return "Handle this case, or state narrower terms in the contract.";
  const auto look_up = [&](std::span<const Advice> table, std::string_view subject) {
    const std::string own = finding.is_in_triton ? advice_in(kAdviceInTriton, subject) : "";
    return own.empty() ? advice_in(table, subject) : own;
  };
  const std::string by_gate =
      is_symptom && is_of_its_gate ? look_up(kAdviceByGate, finding.gate) : "";
  return by_gate.empty() ? look_up(kAdviceByKind, finding.kind) : by_gate;
}

std::vector<std::string> kinds_that_may_be_allowed() {
  return {"warp-race",     "divergent-barrier",  "skipped-barrier",  "member-mask",
          "aliases-input", "overwritten-result", "changed-input",    "changed-parameter",
          "nan-lost",      "infinity-lost",      "non-finite-spread"};
}

std::vector<std::string> kinds_of_note() {
  return {"same-value-race", "atomic-rounding", "spill",          "size-limit",   "other-dtype",
          "no-gradient",     "stale-buffer",    "wide-tolerance", "unfenced-race"};
}

}  // namespace kvet::verify
