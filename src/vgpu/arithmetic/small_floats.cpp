// cvt to and from pairs of 4-bit floats, 6-bit floats and powers of two.
#include <algorithm>
#include <cmath>

#include "vgpu/arithmetic/form.h"
#include "vgpu/arithmetic/plain.h"
#include "vgpu/arithmetic/rare_forms.h"

namespace kvet::vgpu {
namespace {

using ptx::Type;
using std::uint32_t;

constexpr std::array kSmallFormats = {numeric::kE2m1, numeric::kE2m3, numeric::kE3m2};

struct SmallPair {
  enum Format : std::uint8_t { kE2m1, kE2m3, kE3m2, kPower };

  unsigned bits() const { return small == kE2m1 ? 4 : 8; }
  const numeric::FloatFormat& wide_format() const {
    return wide == Type::kF32     ? numeric::kFp32
           : wide == Type::kF16x2 ? numeric::kFp16
                                  : numeric::kBf16;
  }

  Format small;
  Type wide;
  bool relu;
  bool saturates;
  bool rounds_up;
};

uint32_t narrow_one(SmallPair how, uint32_t bits) {
  const double value = numeric::decode(how.wide_format(), bits);
  if (how.small == SmallPair::kPower) {
    const uint32_t power = numeric::encode_power(value, how.rounds_up);
    return how.saturates && !std::isnan(value) ? std::min(power, 0xFEU) : power;
  }
  return numeric::encode(kSmallFormats[how.small], how.relu && value <= 0 ? 0 : value);
}

uint32_t narrow_two(SmallPair how, uint32_t high, uint32_t low) {
  return narrow_one(how, high) << how.bits() | narrow_one(how, low);
}

uint32_t narrow_pair(SmallPair how, uint32_t pair) { return narrow_two(how, pair >> 16, pair); }

uint32_t widen_pair(SmallPair how, uint32_t pair) {
  const auto widen = [&](uint32_t bits) -> uint32_t {
    const double value = how.small == SmallPair::kPower
                             ? numeric::decode_power(bits)
                             : numeric::decode(kSmallFormats[how.small], bits);
    return numeric::encode(how.wide_format(), how.relu && value <= 0 ? 0 : value);
  };
  return widen(pair >> how.bits()) << 16 | widen(pair);
}

}  // namespace

bool has_small_pair(const ptx::Instruction& i) {
  return i.has("e2m1x2") || i.has("e2m3x2") || i.has("e3m2x2") || i.has("ue8m0x2");
}

void decode_small_pair(Builder& b) {
  Form form(b);
  SmallPair how{
      static_cast<SmallPair::Format>(form.take_one({"e2m1x2", "e2m3x2", "e3m2x2", "ue8m0x2"})),
      type_among(b, {Type::kF32, Type::kF16x2, Type::kBf16x2})};
  const std::string& mnemonic = b.instruction().mnemonic;
  const bool widens = mnemonic.find("16x2") < mnemonic.rfind('.');
  const bool takes_two = how.wide == Type::kF32;
  if (how.small == SmallPair::kPower && !widens) {
    how.rounds_up = form.take_one({"rz", "rp"}) == 1;
  } else {
    form.take_one({"rn"});
  }
  how.relu = how.small != SmallPair::kPower && form.take("relu");
  how.saturates = form.take("satfinite");
  form.finish(takes_two ? 3 : 2);
  const Type small = how.small == SmallPair::kE2m1 ? Type::kB8 : Type::kB16;
  if (takes_two) {
    return b.emit(plain<narrow_two>, {b.result(0, small)},
                  {b.source(1, Type::kF32), b.source(2, Type::kF32)}, immediate_of(how));
  }
  b.emit(widens ? plain<widen_pair> : plain<narrow_pair>, {b.result(0, widens ? how.wide : small)},
         {b.source(1, widens ? small : how.wide)}, immediate_of(how));
}

}  // namespace kvet::vgpu
