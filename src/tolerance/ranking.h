#pragma once

#include "numeric/compare.h"
#include "tolerance/output.h"

namespace kvet::tolerance {

// Whether `oracle` holds indices into its scores, each chosen at most once.
bool is_ranking(const Output& oracle);

// An index is right if its score ties with that of the oracle's index, within `spread` of the
// scores, and the same index does not appear twice in one choice.
numeric::Comparison compare_ranking(const numeric::Elements& actual, const Output& oracle,
                                    const numeric::Spread& spread,
                                    const std::function<void(std::size_t)>& on_mismatch);

}  // namespace kvet::tolerance
