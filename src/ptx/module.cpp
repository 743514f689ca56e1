#include "ptx/module.h"

#include <algorithm>

#include "numeric/float_format.h"

namespace kvet::ptx {
namespace {

// A float literal may also stand for untyped bits, in which case the width picks the format.
numeric::FloatFormat literal_format(Type type) {
  if (type == Type::kBf16) return numeric::kBf16;
  if (bits_of(type) <= 16) return numeric::kFp16;
  return bits_of(type) == 32 ? numeric::kFp32 : numeric::kFp64;
}

template <class Item>
const Item* find_named(const std::vector<Item>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

std::uint64_t Operand::literal_bits(Type type) const {
  const auto bits = static_cast<std::uint64_t>(value);
  if (type == Type::kPred) return bits != 0;
  const numeric::FloatFormat format = literal_format(type);
  if (kind != Kind::kInteger) {
    const numeric::FloatFormat written = kind == Kind::kFloat32 ? numeric::kFp32 : numeric::kFp64;
    return written == format ? bits : numeric::encode(format, numeric::decode(written, bits));
  }
  if (type == Type::kF32 || type == Type::kF64) {
    return numeric::encode_scaled(format, value < 0, value < 0 ? -bits : bits, 0,
                                  numeric::Rounding::kNearestEven);
  }
  return bits_of(type) >= 64 ? bits : bits & ((std::uint64_t{1} << bits_of(type)) - 1);
}

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

const Function* Module::find_function(std::string_view name) const {
  return find_named(functions, name);
}

const Variable* Module::find_variable(std::string_view name) const {
  return find_named(variables, name);
}

}  // namespace kvet::ptx
