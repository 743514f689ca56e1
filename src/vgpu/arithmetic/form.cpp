#include "vgpu/arithmetic/form.h"

#include <fmt/core.h>

#include <algorithm>

namespace kvet::vgpu {
namespace {

using ptx::Type;

constexpr std::size_t kMostModifiers = 64;

std::optional<numeric::Rounding> as_rounding(std::optional<std::size_t> index) {
  if (!index) return std::nullopt;
  return static_cast<numeric::Rounding>(*index);
}

Type checked(Type type, bool allowed) {
  if (!allowed) throw Unsupported(fmt::format("the type .{}", ptx::name_of(type)));
  return type;
}

}  // namespace

bool Form::take(std::string_view modifier) {
  const auto& modifiers = instruction_.modifiers;
  const std::size_t index = std::ranges::find(modifiers, modifier) - modifiers.begin();
  if (index >= std::min(modifiers.size(), kMostModifiers)) return false;
  taken_ |= std::uint64_t{1} << index;
  return true;
}

std::optional<std::size_t> Form::take_any(std::initializer_list<std::string_view> modifiers) {
  for (std::size_t i = 0; i < modifiers.size(); ++i) {
    if (take(modifiers.begin()[i])) return i;
  }
  return std::nullopt;
}

std::size_t Form::take_one(std::initializer_list<std::string_view> modifiers) {
  if (const std::optional<std::size_t> index = take_any(modifiers)) return *index;
  throw Unsupported(fmt::format("no modifier such as .{}", *modifiers.begin()));
}

std::optional<numeric::Rounding> Form::take_rounding() {
  return as_rounding(take_any({"rn", "rz", "rm", "rp"}));
}

std::optional<numeric::Rounding> Form::take_integer_rounding() {
  return as_rounding(take_any({"rni", "rzi", "rmi", "rpi"}));
}

void Form::finish(std::size_t operands, std::size_t types) const {
  for (std::size_t i = 0; i < instruction_.modifiers.size(); ++i) {
    if (i == kMostModifiers || (taken_ >> i & 1) == 0) {
      throw Unsupported(fmt::format("the modifier .{}", instruction_.modifiers[i]));
    }
  }
  if (instruction_.types.size() != types) {
    throw Unsupported(fmt::format("{} types instead of {}", instruction_.types.size(), types));
  }
  if (instruction_.operands.size() != operands) {
    throw Unsupported(
        fmt::format("{} operands instead of {}", instruction_.operands.size(), operands));
  }
}

bool is_one_of(Type type, std::initializer_list<Type> types) {
  return std::ranges::find(types, type) != types.end();
}

Type type_among(const Builder& b, std::initializer_list<Type> types, std::size_t index) {
  return checked(b.type(index), is_one_of(b.type(index), types));
}

Type integer_type(const Builder& b, unsigned least_bits) {
  const Type type = b.type();
  return checked(type, (ptx::is_signed(type) || ptx::is_unsigned(type)) && !is_packed(type) &&
                           ptx::bits_of(type) >= least_bits);
}

Type untyped_type(const Builder& b, unsigned least_bits) {
  const Type type = type_among(b, {Type::kB16, Type::kB32, Type::kB64});
  return checked(type, ptx::bits_of(type) >= least_bits);
}

Type element_of(Type type) {
  switch (type) {
    case Type::kU16x2:
      return Type::kU16;
    case Type::kS16x2:
      return Type::kS16;
    case Type::kF16x2:
      return Type::kF16;
    case Type::kBf16x2:
      return Type::kBf16;
    case Type::kF32x2:
      return Type::kF32;
    case Type::kE4m3x2:
      return Type::kE4m3;
    case Type::kE5m2x2:
      return Type::kE5m2;
    default:
      return type;
  }
}

bool has_float_type(const ptx::Instruction& instruction) {
  return std::ranges::any_of(instruction.types, ptx::is_float);
}

bool has_no_float_type(const ptx::Instruction& instruction) { return !has_float_type(instruction); }

}  // namespace kvet::vgpu
