#pragma once

// Operators in dry mode: results of the right shape, dtype and strides, with nothing computed.
// Most Meta kernels are written in Python and import seconds' worth of modules on first use, so
// they are the last resort.

#include <utility>
#include <vector>

#include <ATen/ExpandUtils.h>
#include <ATen/ops/empty_like.h>

#include "torch/device/host_call.h"

namespace kvet::pytorch {
namespace dry {

// Set while an operator's C++ shape function runs, which sizes the outputs before it calls out=.
inline thread_local bool outputs_are_sized = false;

inline void like_input(const Operator& /*op*/, Stack& stack) {
  stack = {at::empty_like(stack[0].toTensor())};
}

inline void like_input_out(const Operator& /*op*/, Stack& stack) {
  stack = {stack.back().toTensor().resize_(stack[0].toTensor().sizes())};
}

inline void zero_item(const Operator& /*op*/, Stack& stack) {
  const c10::ScalarType type = stack[0].toTensor().scalar_type();
  if (type == c10::kBool) {
    stack = {false};
  } else if (c10::isIntegralType(type, /*includeBool=*/false)) {
    stack = {int64_t{0}};
  } else {
    stack = {0.0};
  }
}

// The result of a normalisation, with its two statistics.
inline Stack normalized(const at::Tensor& input, c10::MemoryFormat format, c10::IntArrayRef sizes) {
  const c10::ScalarType type = c10::promoteTypes(input.scalar_type(), c10::kFloat);
  return {at::empty_like(input, format), allocate_dense(sizes, type), allocate_dense(sizes, type)};
}

inline void batch_norm(const Operator& /*op*/, Stack& stack) {
  const at::Tensor input = stack[0].toTensor();
  stack = normalized(input, input.suggest_memory_format(), {input.size(1)});
}

inline void layer_norm(const Operator& /*op*/, Stack& stack) {
  const at::Tensor input = stack[0].toTensor();
  std::vector<int64_t> sizes = input.sizes().vec();
  std::fill_n(sizes.rbegin(), std::min(sizes.size(), stack[1].toListRef().size()), 1);
  stack = normalized(input, c10::MemoryFormat::Contiguous, sizes);
}

inline void group_norm(const Operator& /*op*/, Stack& stack) {
  stack = normalized(stack[0].toTensor(), c10::MemoryFormat::Contiguous,
                     {stack[3].toInt(), stack[6].toInt()});
}

constexpr NamedKernel kShapes[] = {
    {"_local_scalar_dense", zero_item},
    {"_prelu_kernel", like_input},
    {"abs.out", like_input_out},
    {"flip", like_input},
    {"hardswish", like_input},
    {"hardtanh", like_input},
    {"native_batch_norm", batch_norm},
    {"native_group_norm", group_norm},
    {"native_layer_norm", layer_norm},
    {"relu", like_input},
    {"roll", like_input},
};

// Whether the operator only fills arguments that already have their final shape.
inline bool only_fills_arguments(const Operator& op, const Stack& stack) {
  const c10::FunctionSchema& schema = op.schema();
  if (!schema.is_mutable() || !std::ranges::all_of(schema.returns(), is_written)) return false;
  for (size_t i = 0; i < stack.size() && !outputs_are_sized; ++i) {
    const bool unsized = stack[i].isTensor() && stack[i].toTensor().numel() == 0;
    if (schema.arguments()[i].is_out() && unsized) return false;
  }
  return true;
}

inline void return_written_arguments(const Operator& op, Stack& stack) {
  Stack results;
  for (size_t i = 0; i < stack.size(); ++i) {
    if (is_written(op.schema().arguments()[i])) results.push_back(std::move(stack[i]));
  }
  results.erase(results.begin(), results.end() - std::ssize(op.schema().returns()));
  stack = std::move(results);
}

inline void call_shape_function(const Operator& op, Stack& stack) {
  struct Scope {
    bool previous = std::exchange(outputs_are_sized, true);
    ~Scope() { outputs_are_sized = previous; }
  } const scope;
  call_composite(op, stack);
}

inline void call_meta(const Operator& op, Stack& stack) { call_backend(op, stack, Key::Meta); }

inline void run(const Operator& op, Stack& stack) {
  if (only_fills_arguments(op, stack)) return return_written_arguments(op, stack);
  if (const Kernel shape = find_kernel(kShapes, full_name(op))) return shape(op, stack);
  if (op.hasKernelForDispatchKey(Key::CompositeExplicitAutogradNonFunctional)) {
    return call_shape_function(op, stack);
  }
  run_mirrored(op, stack, Key::Meta, call_meta);
}

}  // namespace dry

// Runs `body` on the host, unless the device is dry.
inline void run_operator(const Operator& op, Stack& stack, Kernel body) {
  check_same_device(op, stack);
  dry_mode ? dry::run(op, stack) : run_on_host(op, stack, body);
}

}  // namespace kvet::pytorch
