// The fast path of a memory access: all its lanes lie within the Span that the op used last.
// Included once for each vector target, hence the toggling guard.
#if defined(KVET_VGPU_ADDRESSES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KVET_VGPU_ADDRESSES_INL_H
#undef KVET_VGPU_ADDRESSES_INL_H
#else
#define KVET_VGPU_ADDRESSES_INL_H
#endif

#include "vgpu/execute/access.h"
#include "vgpu/instructions/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {

using WordTag = Tag<std::uint32_t>;
using WordVector = hn::Vec<WordTag>;
inline constexpr unsigned kWordStep = kStep<std::uint32_t>;
inline constexpr unsigned kRowVectors = kWarpSize / kWordStep;

// Each lane's distance from the start of a span. An idle lane's is 0.
struct Offsets {
  WordVector parts[kRowVectors];
};

HWY_INLINE bool is_zero(WordVector value) {
  return hn::AllTrue(WordTag(), hn::Eq(value, hn::Zero(WordTag())));
}

// Addresses in the shared or the local window.
struct NarrowAddress {
  static constexpr unsigned kOperands = 1;

  static std::uint64_t of_lane(Operands operands, unsigned first, unsigned lane) {
    return static_cast<std::uint32_t>(operands.row<std::uint32_t>(first)[lane] +
                                      AccessSite::offset_of(*operands.op));
  }
  // Gives the offsets' low halves, and sets `high` where one does not fit in 32 bits.
  static HWY_INLINE WordVector offsets(Operands operands, unsigned first, unsigned lane,
                                       std::uint64_t bias, WordVector& high) {
    const WordTag d;
    high = hn::Zero(d);
    return hn::Add(hn::Load(d, operands.row<std::uint32_t>(first) + lane),
                   hn::Set(d, static_cast<std::uint32_t>(bias)));
  }
};

struct WideAddress {
  static constexpr unsigned kOperands = 1;

  static std::uint64_t of_lane(Operands operands, unsigned first, unsigned lane) {
    return operands.row<std::uint64_t>(first)[lane] + AccessSite::offset_of(*operands.op);
  }
  static HWY_INLINE WordVector offsets(Operands operands, unsigned first, unsigned lane,
                                       std::uint64_t bias, WordVector& high) {
    const WordTag d;
    const std::uint64_t* const addresses = operands.row<std::uint64_t>(first) + lane;
#if HWY_TARGET == HWY_SCALAR
    high = hn::Set(d, static_cast<std::uint32_t>((*addresses + bias) >> 32));
    return hn::Set(d, static_cast<std::uint32_t>(*addresses + bias));
#else
    const hn::Repartition<std::uint64_t, WordTag> wide;
    const auto lower = hn::BitCast(d, hn::Add(hn::Load(wide, addresses), hn::Set(wide, bias)));
    const auto upper =
        hn::BitCast(d, hn::Add(hn::Load(wide, addresses + kWordStep / 2), hn::Set(wide, bias)));
    high = hn::ConcatOdd(d, upper, lower);
    return hn::ConcatEven(d, upper, lower);
#endif
  }
};

// False unless every one of `lanes` is aligned and within the span.
template <class Address, unsigned kBytes>
HWY_INLINE bool find_offsets(Operands operands, unsigned first, LaneMask lanes, const Span& span,
                             Offsets& offsets) {
  const WordTag d;
  const hn::RebindToSigned<WordTag> signed_d;
  const std::uint64_t bias = AccessSite::offset_of(*operands.op) - span.start;
  WordVector too_wide = hn::Zero(d);
  WordVector any_bits = hn::Zero(d);
  auto largest = hn::Zero(signed_d);
  KVET_UNROLL
  for (unsigned part = 0; part < kRowVectors; ++part) {
    WordVector high;
    WordVector low = Address::offsets(operands, first, part * kWordStep, bias, high);
    if (lanes != kAllLanes) {
      const auto is_active = mask_of_bits(d, lanes, part * kWordStep);
      low = hn::IfThenElseZero(is_active, low);
      high = hn::IfThenElseZero(is_active, high);
    }
    offsets.parts[part] = low;
    too_wide = hn::Or(too_wide, high);
    any_bits = hn::Or(any_bits, low);
    largest = hn::Max(largest, hn::BitCast(signed_d, low));
  }
  const auto too_far = hn::VecFromMask(signed_d, hn::Gt(largest, hn::Set(signed_d, span.limit)));
  const auto stray_bits = hn::And(any_bits, hn::Set(d, 0x80000000U | (kBytes - 1)));
  return is_zero(hn::Or(hn::Or(too_wide, stray_bits), hn::BitCast(d, too_far)));
}

// Whether, within each vector, every lane's offset is `stride` past its neighbour's.
HWY_INLINE bool has_stride(const Offsets& offsets, std::uint32_t stride) {
  const WordTag d;
  const WordVector steps = hn::Mul(hn::Iota(d, 0), hn::Set(d, stride));
  WordVector differences = hn::Zero(d);
  KVET_UNROLL
  for (const WordVector& part : offsets.parts) {
    const WordVector expected = hn::Add(hn::Set(d, hn::GetLane(part)), steps);
    differences = hn::Or(differences, hn::Xor(part, expected));
  }
  return is_zero(differences);
}

template <class Address>
HWY_INLINE Addresses addresses_of(Operands operands, unsigned first) {
  Addresses addresses;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    addresses[lane] = Address::of_lane(operands, first, lane);
  }
  return addresses;
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
