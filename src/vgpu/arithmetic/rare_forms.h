#pragma once

#include "numeric/float_format.h"
#include "vgpu/arithmetic/term.h"
#include "vgpu/builder.h"

namespace kvet::vgpu {

// Integer forms with a carry, saturation, .relu or a packed type, and opcodes such as sad and dp4a.
bool is_rare_integer_form(const ptx::Instruction& instruction);
void add_rare_integer_forms(InstructionSet& set);

// bfi, bfind, bmsk, brev, clz, fns, lop3, popc and szext.
void add_bit_fields(InstructionSet& set);

// vadd, vadd2, vadd4 and their kin.
void add_video_forms(InstructionSet& set);

// Every NaN that fp64 arithmetic gives. Narrower formats give all ones but the sign.
inline constexpr std::uint64_t kDoubleNan = 0xfff8'0000'0000'0000;

// What a cvt asks for. The types are those of one element.
struct Conversion {
  ptx::Type from = ptx::Type::kF32;
  ptx::Type to = ptx::Type::kF32;
  numeric::Rounding rounding = numeric::Rounding::kNearestEven;
  bool to_integral = false;  // .rni and its kin
  bool ftz = false;
  bool sat = false;
  bool relu = false;
  bool satfinite = false;
};

// Throws Unsupported for a form that kvet lacks.
Conversion read_conversion(Builder& b);
// Any conversion but one from a float to an integer, and the last step of that.
Term convert_exactly(Builder& b, const Conversion& how);
Term truncated(const Term& fp64, const Conversion& how);
void decode_cvt_pack(Builder& b);
// With e2m1x2, e2m3x2, e3m2x2 or ue8m0x2.
bool has_small_pair(const ptx::Instruction& instruction);
void decode_small_pair(Builder& b);

}  // namespace kvet::vgpu
