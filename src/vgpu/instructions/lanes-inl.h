// Makes handlers out of functions of one lane, of one vector, or of whole rows.
// Included once for each vector target, hence the toggling guard.
#if defined(KVET_VGPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KVET_VGPU_LANES_INL_H
#undef KVET_VGPU_LANES_INL_H
#else
#define KVET_VGPU_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstring>
#include <type_traits>
#include <utility>

#include "vgpu/instructions/family.h"

#ifndef KVET_UNROLL
#define KVET_UNROLL _Pragma("GCC unroll 8")
#ifdef __clang__
#define KVET_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define KVET_INDEPENDENT_LANES _Pragma("GCC ivdep") _Pragma("GCC unroll 8")
#endif
#endif

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The widest vector of T. On the portable target it may have a single lane.
template <class T>
using Tag = hn::CappedTag<T, 16>;
template <class T>
inline constexpr unsigned kStep = hn::MaxLanes(Tag<T>());

template <class D>
HWY_INLINE LaneMask bits_of_mask(D d, hn::Mask<D> mask) {
  std::uint8_t bytes[8] = {};
  hn::StoreMaskBits(d, mask, bytes);
  return bytes[0] | LaneMask{bytes[1]} << 8;
}

// The mask of the vector that starts at lane `first`.
template <class D>
HWY_INLINE hn::Mask<D> mask_of_bits(D d, LaneMask lanes, unsigned first) {
  using Unsigned = hwy::MakeUnsigned<hn::TFromD<D>>;
  const hn::RebindToUnsigned<D> du;
  const auto bit = hn::Shl(hn::Set(du, Unsigned{1}), hn::Iota(du, first));
  return hn::RebindMask(d, hn::TestBit(hn::Set(du, Unsigned{lanes}), bit));
}

// rowwise<f>: void f(Operands) does all the work.
template <void (*kBody)(Operands)>
HWY_FLATTEN const Op* rowwise(const Op* op, std::byte* registers, Warp& warp) {
  kBody({op, registers});
  return run_next(op, registers, warp);
}

namespace detail {

template <class T>
using Stored = std::conditional_t<(sizeof(T) < 4), std::uint32_t, T>;

template <class T>
HWY_INLINE T read_lane(const std::byte* row, unsigned lane) {
  if constexpr (std::is_same_v<T, bool>) {
    return (*reinterpret_cast<const LaneMask*>(row) >> lane & 1) != 0;
  } else {
    return static_cast<T>(reinterpret_cast<const Stored<T>*>(row)[lane]);
  }
}

template <auto kFunction, class Result, class... Sources, std::size_t... kIndex>
HWY_INLINE void each_lane(Operands operands, Result (*)(Sources...),
                          std::index_sequence<kIndex...>) {
  const std::byte* const rows[] = {operands.row<std::byte>(kIndex + 1)...};
  if constexpr (std::is_same_v<Result, bool>) {
    LaneMask lanes = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      lanes |= LaneMask{kFunction(read_lane<Sources>(rows[kIndex], lane)...)} << lane;
    }
    operands.predicate(0) = lanes;
  } else {
    auto* const result = operands.row<Stored<Result>>(0);
    KVET_INDEPENDENT_LANES
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): the upper bits are unspecified
      result[lane] = kFunction(read_lane<Sources>(rows[kIndex], lane)...);
    }
  }
}

template <class Result, class... Sources>
constexpr auto indices_of(Result (*)(Sources...)) {
  return std::index_sequence_for<Sources...>();
}

template <class T, class Function, std::size_t... kIndex>
HWY_INLINE void each_vector(Operands operands, std::index_sequence<kIndex...>) {
  const Tag<T> d;
  const T* const rows[] = {operands.row<T>(kIndex + 1)...};
  T* const result = operands.row<T>(0);
  KVET_UNROLL
  for (unsigned lane = 0; lane < kWarpSize; lane += kStep<T>) {
    hn::Store(Function()(d, hn::Load(d, rows[kIndex] + lane)...), d, result + lane);
  }
}

}  // namespace detail

// lanewise<f>: Result f(Sources...) is a function of one lane, which the compiler vectorises if it
// can. A bool is a predicate (and is slow); any other type is an integer, float or double.
template <auto kFunction>
HWY_FLATTEN const Op* lanewise(const Op* op, std::byte* registers, Warp& warp) {
  detail::each_lane<kFunction>({op, registers}, kFunction, detail::indices_of(kFunction));
  return run_next(op, registers, warp);
}

// vectorwise<T, N, F>: F()(d, v1, ..., vN) maps N vectors of T to one. T has 32 or 64 bits.
template <class T, std::size_t kSources, class Function>
HWY_FLATTEN const Op* vectorwise(const Op* op, std::byte* registers, Warp& warp) {
  detail::each_vector<T, Function>({op, registers}, std::make_index_sequence<kSources>());
  return run_next(op, registers, warp);
}

// comparewise<T, F>: F()(d, a, b) maps two vectors of T to a mask, and the result is a predicate.
template <class T, class Function>
HWY_FLATTEN const Op* comparewise(const Op* op, std::byte* registers, Warp& warp) {
  const Operands operands{op, registers};
  const Tag<T> d;
  const T* const a = operands.row<T>(1);
  const T* const b = operands.row<T>(2);
  LaneMask lanes = 0;
  KVET_UNROLL
  for (unsigned lane = 0; lane < kWarpSize; lane += kStep<T>) {
    lanes |= bits_of_mask(d, Function()(d, hn::Load(d, a + lane), hn::Load(d, b + lane))) << lane;
  }
  operands.predicate(0) = lanes;
  return run_next(op, registers, warp);
}

// result = lanes ? chosen : other
template <class T>
HWY_INLINE void select_rows(T* result, LaneMask lanes, const T* chosen, const T* other) {
  const Tag<T> d;
  KVET_UNROLL
  for (unsigned lane = 0; lane < kWarpSize; lane += kStep<T>) {
    const auto mask = mask_of_bits(d, lanes, lane);
    hn::Store(hn::IfThenElse(mask, hn::Load(d, chosen + lane), hn::Load(d, other + lane)), d,
              result + lane);
  }
}

template <class T>
HWY_INLINE void fill_row(T* result, T value) {
  const Tag<T> d;
  KVET_UNROLL
  for (unsigned lane = 0; lane < kWarpSize; lane += kStep<T>) {
    hn::Store(hn::Set(d, value), d, result + lane);
  }
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
