// Steps that the arithmetic families lend each other, on one vector target.
#if defined(KVET_VGPU_TERMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KVET_VGPU_TERMS_INL_H
#undef KVET_VGPU_TERMS_INL_H
#else
#define KVET_VGPU_TERMS_INL_H
#endif

#include <array>
#include <cstdint>
#include <type_traits>

#include "vgpu/arithmetic/form.h"
#include "vgpu/arithmetic/plain.h"
#include "vgpu/arithmetic/rare_forms.h"
#include "vgpu/arithmetic/term.h"
#include "vgpu/instructions/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {

using ptx::Type;
using std::int32_t, std::int64_t, std::uint32_t, std::uint64_t;

inline Handler by_width(Type type, Handler narrow, Handler wide) {
  return width_of(type) == Width::k64 ? wide : narrow;
}

// convert.cpp
// Operand `index`, with the bits above an 8- or 16-bit type filled according to its sign.
Term extended_source(Builder& b, std::size_t index, Type type);
Term widened_integer(const Term& narrow, bool is_signed);  // from 32 bits to 64
// Element `part` of a float type as fp32; an fp32 or fp64 value stays as it is.
Term unpacked(const Term& value, Type type, unsigned part = 0);
// The inverse, rounding to nearest.
Term packed(const Term& value, Type type);
Term packed(const Term& low, const Term& high, Type type);
Term flushed(const Term& value, Type type);  // fp32, fp16 or fp16x2
Term saturated(const Term& fp32);            // to [0, 1]
Term rectified(const Term& fp32);            // .relu

// logic.cpp
enum class Logic : std::uint8_t { kAnd, kOr, kXor };
Handler logic_handler(Logic logic, Width width);
Handler not_handler(Width width);

// select.cpp
Term selected(Builder& b, Width width, Value chosen, Value other, Value predicate);

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
