#pragma once

#include <optional>
#include <vector>

#include "numeric/elements.h"

// Comparisons that need no tolerance.
namespace kvet::numeric {

// The first element whose bits differ.
std::optional<std::size_t> first_difference(const Elements& left, const Elements& right);

// These two look only at elements on which the oracle and the reference's own run agree.
struct MaskComparison {
  std::vector<std::size_t> lost;
  std::vector<std::size_t> gained;  // not finite, where the oracle's is
};

// Lost: finite where the oracle's is not. NaN and infinity may stand for each other, since Inf -
// Inf depends on the order of operations. For that reason a NaN of the oracle's counts only if
// `nans_count`.
MaskComparison compare_non_finite(const Elements& actual, const Elements& oracle,
                                  const Elements& native, bool nans_count);

// Lost: zero where the oracle's is at least `least`, and not small beside the others. A rare one
// is rounding, and then none is listed.
MaskComparison compare_zeros(const Elements& actual, const Elements& oracle, const Elements& native,
                             double least);

}  // namespace kvet::numeric
