#include "numeric/masks.h"

#include <algorithm>
#include <cmath>

#include "numeric/compare.h"

namespace kvet::numeric {

std::optional<std::size_t> first_difference(const Elements& left, const Elements& right) {
  const std::size_t same =
      std::ranges::mismatch(left.bytes(), right.bytes()).in1 - left.bytes().begin();
  const std::size_t index = left.size() == 0 ? 0 : same / (left.bytes().size() / left.size());
  return index < std::min(left.size(), right.size()) ? std::optional(index) : std::nullopt;
}

MaskComparison compare_non_finite(const Elements& actual, const Elements& oracle,
                                  const Elements& native, bool nans_count) {
  MaskComparison masks;
  for (std::size_t i = 0; i < oracle.size(); ++i) {
    const bool is_finite = std::isfinite(oracle[i]);
    if (is_finite != std::isfinite(native[i]) || is_finite == std::isfinite(actual[i])) continue;
    if (is_finite) {
      masks.gained.push_back(i);
    } else if (nans_count || (std::isinf(oracle[i]) && std::isinf(native[i]))) {
      masks.lost.push_back(i);
    }
  }
  return masks;
}

MaskComparison compare_zeros(const Elements& actual, const Elements& oracle, const Elements& native,
                             double least) {
  constexpr double kNegligibleShare = 0.01;
  constexpr double kAgreement = 0.1;
  MaskComparison masks;
  if (oracle.is_integer()) return masks;
  least = std::max(least, kNegligibleShare * oracle.root_mean_square());
  double telling = 0;
  for (std::size_t i = 0; i < oracle.size(); ++i) {
    const double size = std::abs(oracle[i]);
    if (!std::isfinite(size) || !(distance(native[i], oracle[i]) <= kAgreement * size)) continue;
    if (!std::isfinite(actual[i])) masks.gained.push_back(i);
    if (size < least) continue;
    ++telling;
    if (actual[i] == 0) masks.lost.push_back(i);
  }
  if (static_cast<double>(masks.lost.size()) < kNegligibleShare * telling) masks.lost.clear();
  return masks;
}

}  // namespace kvet::numeric
