#include "numeric/elements.h"

#include <algorithm>
#include <cmath>

namespace kvet::numeric {

Elements::Elements(Storage storage, std::string bytes)
    : storage_(storage), owner_(std::make_shared<const std::string>(std::move(bytes))) {
  bytes_ = *owner_;
}

Elements Elements::borrowing(Storage storage, std::string_view bytes) {
  Elements elements;
  elements.storage_ = storage;
  elements.bytes_ = bytes;
  return elements;
}

bool Elements::has_same_bits(const Elements& other, std::size_t index) const {
  if (!is_integer() || !other.is_integer()) return (*this)[index] == other[index];
  return data<std::int64_t>()[index] == other.data<std::int64_t>()[index];
}

bool Elements::all_finite() const {
  return visit([&](const auto* first) {
    return std::all_of(first, first + size(),
                       [](auto value) { return std::isfinite(static_cast<double>(value)); });
  });
}

double Elements::root_mean_square() const {
  const std::size_t count = size();
  double sum = 0;
  visit([&](const auto* first) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto value = static_cast<double>(first[i]);
      if (std::isfinite(value)) sum += value * value;
    }
  });
  return count == 0 ? 0 : std::sqrt(sum / static_cast<double>(count));
}

}  // namespace kvet::numeric
