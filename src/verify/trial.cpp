#include "verify/trial.h"

#include <algorithm>

namespace kvet::verify {

bool all_finite(const Outputs& outputs) {
  return std::ranges::all_of(outputs, [](const Output& o) { return o.elements.all_finite(); });
}

bool have_same_bits(const Outputs& left, const Outputs& right) {
  return std::ranges::equal(left, right, {}, &Output::elements, &Output::elements);
}

}  // namespace kvet::verify
