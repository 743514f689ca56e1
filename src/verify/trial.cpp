#include "verify/trial.h"

#include <algorithm>

namespace kvet::verify {

bool have_same_bits(const Outputs& left, const Outputs& right) {
  return std::ranges::equal(left, right, {}, &Output::elements, &Output::elements);
}

}  // namespace kvet::verify
