#pragma once

#include "verify/inquiry.h"

namespace kvet::verify {

// About `count` cases in which sizes, seeds, signs, scales and patterns all vary at once, at
// random. They owe nothing to the gates' choice of cases, which they are there to test, but keep to
// what a contract rules out. `inquiry` has judged the solution.
std::vector<Origin> plan_deep_search(Inquiry& inquiry, std::size_t count);

}  // namespace kvet::verify
