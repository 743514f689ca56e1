#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kvet::ptx {

// The types that may follow an opcode or declare a value. Formats that only tensor instructions
// name (s4, b1, e2m1 and the like) stay among an instruction's modifiers.
// clang-format off
enum class Type : std::uint8_t {
  kPred,
  kB8, kB16, kB32, kB64, kB128,
  kU8, kU16, kU32, kU64, kU16x2,
  kS8, kS16, kS32, kS64, kS16x2,
  kF16, kF16x2, kBf16, kBf16x2, kTf32, kF32, kF32x2, kF64,
  kE4m3, kE4m3x2, kE5m2, kE5m2x2,
  kTexref, kSamplerref, kSurfref,
};
// clang-format on

enum class Space : std::uint8_t { kGeneric, kGlobal, kConst, kShared, kLocal, kParam, kTex };

// Names carry no leading dot: "f32", "shared".
std::optional<Type> type_named(std::string_view name);
std::optional<Space> space_named(std::string_view name);
std::string_view name_of(Type type);
std::string_view name_of(Space space);

unsigned bits_of(Type type);   // 1 for a predicate; the whole of a packed type
unsigned bytes_of(Type type);  // 1 for a predicate

constexpr bool is_untyped(Type type) { return type >= Type::kB8 && type <= Type::kB128; }
constexpr bool is_unsigned(Type type) { return type >= Type::kU8 && type <= Type::kU16x2; }
constexpr bool is_signed(Type type) { return type >= Type::kS8 && type <= Type::kS16x2; }
constexpr bool is_float(Type type) { return type >= Type::kF16 && type <= Type::kE5m2x2; }

}  // namespace kvet::ptx
