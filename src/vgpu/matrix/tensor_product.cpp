#include "vgpu/matrix/tensor_product.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

namespace kvet::vgpu {
namespace {

std::optional<Element> factor_type(ProductKind::Family family, unsigned code) {
  using enum Element;
  using Types = std::array<std::optional<Element>, 8>;
  switch (family) {
    case ProductKind::kF16:
      return Types{kF16, kBf16}[code];
    case ProductKind::kTf32:
      return Types{std::nullopt, std::nullopt, kTf32}[code];
    case ProductKind::kI8:
      return Types{kU8, kS8}[code];
    case ProductKind::kMxF4:
      return Types{std::nullopt, kE2m1}[code];
    default:
      return Types{kE4m3, kE5m2, std::nullopt, kE2m3, kE3m2, kE2m1}[code];
  }
}

std::optional<Element> sum_type(ProductKind kind, Element a, unsigned code) {
  if (kind.scales != 0) return Element::kF32;
  if (kind.family == ProductKind::kI8)
    return code == 2 ? std::optional(Element::kS32) : std::nullopt;
  if (code == 1) return Element::kF32;
  const bool may_be_narrow = a != Element::kBf16 && a != Element::kTf32;
  return code == 0 && may_be_narrow ? std::optional(Element::kF16) : std::nullopt;
}

bool has_shape(ProductKind kind, unsigned m, unsigned n) {
  if (kind.keeps_weights)
    return (m == 32 || m == 64 || m == 128) && (n == 64 || n == 128 || n == 256);
  const bool is_of_integers = kind.family == ProductKind::kI8;
  if (is_of_integers && (kind.blocks == 2 || n > 32) && n % (16 * kind.blocks) != 0) return false;
  return (m == 64U * kind.blocks || m == 128U * kind.blocks) && n - 1 < 256 &&
         n % (8 * kind.blocks) == 0;
}

double element_at(const TensorProduct& product, Element type, const Line& line, unsigned k) {
  if (product.kind.family == ProductKind::kMxF4)
    return numeric::decode(numeric::kE2m1, line[k / 8] >> (k % 8 * 4));
  const auto byte = static_cast<std::uint8_t>(line[k / 4] >> (k % 4 * 8));
  if (type == Element::kU8) return byte;
  if (type == Element::kS8) return static_cast<std::int8_t>(byte);
  return numeric::decode(format_of(type), type == Element::kE2m1 ? byte >> 2 : byte);
}

// By k, and then by line.
std::vector<double> scaled_values(const TensorProduct& product, Element type, ScaledLines factor,
                                  unsigned first_byte) {
  const std::size_t count = factor.lines.size();
  const unsigned block = product.k() / std::max<unsigned>(product.kind.scales, 1);
  std::vector<double> values(product.k() * count);
  for (std::size_t i = 0; i < count; ++i) {
    double scale = 1;
    for (unsigned k = 0; k < product.k(); ++k) {
      if (product.kind.scales != 0 && k % block == 0) {
        const std::uint32_t bits = factor.scales[i] >> ((first_byte + k / block) % 4 * 8);
        scale = product.has_power_scales ? numeric::decode_power(bits)
                                         : numeric::decode(numeric::kE4m3, bits & 0x7F);
      }
      values[k * count + i] = scale * element_at(product, type, factor.lines[i], k);
    }
  }
  return values;
}

std::uint32_t add_to(const TensorProduct& product, std::uint32_t word, double term) {
  if (product.d == Element::kS32) {
    using Limits = std::numeric_limits<std::int32_t>;
    const auto sum = static_cast<std::int32_t>(word) + static_cast<std::int64_t>(term);
    return product.saturates ? std::clamp<std::int64_t>(sum, Limits::min(), Limits::max()) : sum;
  }
  const numeric::FloatFormat& format = format_of(product.d);
  const double sum = numeric::decode(format, word) + (product.negates ? -term : term);
  const bool is_nearest = product.d == Element::kF16 || std::abs(sum) >= 0x1p128;
  return numeric::encode(
      format, sum, is_nearest ? numeric::Rounding::kNearestEven : numeric::Rounding::kTowardZero);
}

}  // namespace

TensorProduct::TensorProduct(ProductKind kind, std::uint32_t descriptor)
    : kind(kind),
      m((descriptor >> 24 & 31) << 4),
      n((descriptor >> 17 & 63) << 3),
      transposes_a((descriptor >> 15 & 1) != 0),
      transposes_b((descriptor >> 16 & 1) != 0),
      negates(((descriptor >> 13 ^ descriptor >> 14) & 1) != 0),
      saturates((descriptor >> 3 & 1) != 0),
      has_power_scales((descriptor >> 23 & 1) != 0),
      a_scale_byte(descriptor >> 29 & 3),
      b_scale_byte(descriptor >> 4 & 3) {
  const auto left = factor_type(kind.family, descriptor >> 7 & 7);
  const auto right = factor_type(kind.family, descriptor >> 10 & 7);
  const auto sum = left ? sum_type(kind, *left, descriptor >> 4 & 3) : std::nullopt;
  if (!left || !right || !sum) {
    fault = "types that this kind does not have";
    return;
  }
  a = *left;
  b = *right;
  d = *sum;
  if (!has_shape(kind, m, n) || (kind.scales != 0 && m == 64)) {
    fault = fmt::format("{} rows and {} columns, which is no shape of this instruction", m, n);
  } else if ((descriptor >> 2 & 1) != 0) {
    fault = "a sparse matrix, but the instruction is dense";
  } else if (kind.family == ProductKind::kMxF4 && (transposes_a || transposes_b)) {
    fault = "a transposed matrix, which packed 4-bit floats cannot be";
  }
}

Strip TensorProduct::strip(unsigned quarter, unsigned first_lane) const {
  if (uses_half_the_lanes()) return {32 * quarter + first_lane, 16 * quarter, 16, 0, n};
  // Where a block has fewer rows than lanes, the later lanes hold the later columns.
  const unsigned rows = m / kind.blocks;
  const unsigned columns = n * rows / 128;
  return {32 * quarter, 32 * quarter % rows, 32, 32 * quarter / rows * columns, columns};
}

void multiply_exactly(const TensorProduct& product, ScaledLines a, ScaledLines b,
                      std::span<std::uint32_t* const> rows) {
  const std::vector<double> left = scaled_values(product, product.a, a, product.a_scale_byte);
  const std::vector<double> right = scaled_values(product, product.b, b, product.b_scale_byte);
  std::vector<double> sums(b.lines.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] == nullptr) continue;
    std::ranges::fill(sums, 0);
    for (unsigned k = 0; k < product.k(); ++k) {
      const double factor = left[k * rows.size() + i];
      for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += factor * right[k * sums.size() + j];
    }
    for (std::size_t j = 0; j < sums.size(); ++j) rows[i][j] = add_to(product, rows[i][j], sums[j]);
  }
}

}  // namespace kvet::vgpu
