#pragma once

#include <set>

#include "problem/sizes.h"

namespace kvet::problem {

// The shrunk dimensions that a solution may have hard-coded, going by the numbers in its code.
// Each set explains a failure only as a whole, so it must be restored as a whole to be cleared.
std::vector<DimensionSet> suspected_fixed_sizes(const Sizes& declared, const Sizes& shrunk,
                                                const std::set<std::int64_t>& mentioned);

}  // namespace kvet::problem
