#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "vgpu/op.h"

namespace kvet::vgpu {

// Packs a small struct of options into an op's immediate.
template <class Options>
std::uint64_t immediate_of(const Options& options) {
  static_assert(sizeof(Options) <= sizeof(std::uint64_t) && std::is_trivially_copyable_v<Options>);
  std::uint64_t immediate = 0;
  std::memcpy(&immediate, &options, sizeof(options));
  return immediate;
}

namespace plain_detail {

template <class Result, class... Sources, class Function, std::size_t... kIndex>
void each_lane(Operands operands, Function function, std::index_sequence<kIndex...>) {
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    operands.row<Result>(0)[lane] = function(operands.row<Sources>(kIndex + 1)[lane]...);
  }
}

template <auto kFunction, class Result, class First, class... Rest>
void run(Operands operands, Result (*)(First, Rest...)) {
  if constexpr (std::is_class_v<First>) {
    First options;
    std::memcpy(static_cast<void*>(&options), &operands.op->immediate, sizeof(options));
    const auto bound = [&](Rest... sources) { return kFunction(options, sources...); };
    each_lane<Result, Rest...>(operands, bound, std::index_sequence_for<Rest...>());
  } else {
    each_lane<Result, First, Rest...>(operands, kFunction,
                                      std::index_sequence_for<First, Rest...>());
  }
}

}  // namespace plain_detail

// plain<f>: a loop over the lanes, for forms too rare to compile for each vector target. The result
// and sources of f have 32 or 64 bits; a struct as its first parameter comes from the immediate.
template <auto kFunction>
const Op* plain(const Op* op, std::byte* registers, Warp& warp) {
  plain_detail::run<kFunction>({op, registers}, kFunction);
  return run_next(op, registers, warp);
}

}  // namespace kvet::vgpu
