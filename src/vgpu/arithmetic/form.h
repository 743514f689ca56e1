#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "numeric/float_format.h"
#include "vgpu/builder.h"

// This folder holds what the arithmetic families share, and the rare forms, which are compiled
// once.
namespace kvet::vgpu {

// Reads an instruction's modifiers. One that a decoder does not take makes the instruction a gap,
// so that none is ever ignored.
class Form {
 public:
  explicit Form(const Builder& builder) : instruction_(builder.instruction()) {}

  bool take(std::string_view modifier);
  // Which of `modifiers` is present. The second form insists on one.
  std::optional<std::size_t> take_any(std::initializer_list<std::string_view> modifiers);
  std::size_t take_one(std::initializer_list<std::string_view> modifiers);
  std::optional<numeric::Rounding> take_rounding();          // rn, rz, rm, rp
  std::optional<numeric::Rounding> take_integer_rounding();  // rni, rzi, rmi, rpi

  // Throws Unsupported if a modifier is left over or either count is wrong.
  void finish(std::size_t operands, std::size_t types = 1) const;

 private:
  const ptx::Instruction& instruction_;
  std::uint64_t taken_ = 0;
};

bool is_one_of(ptx::Type type, std::initializer_list<ptx::Type> types);
// These return the instruction's type `index`, or throw Unsupported.
ptx::Type type_among(const Builder& b, std::initializer_list<ptx::Type> types,
                     std::size_t index = 0);
ptx::Type integer_type(const Builder& b, unsigned least_bits = 16);  // signed or unsigned, unpacked
ptx::Type untyped_type(const Builder& b, unsigned least_bits = 16);

// f16 for f16x2, and so on; any other type is its own element.
ptx::Type element_of(ptx::Type type);
inline bool is_packed(ptx::Type type) { return element_of(type) != type; }

bool has_float_type(const ptx::Instruction& instruction);
bool has_no_float_type(const ptx::Instruction& instruction);

}  // namespace kvet::vgpu
