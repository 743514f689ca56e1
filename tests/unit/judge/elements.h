#pragma once

#include <vector>

#include "numeric/elements.h"

namespace kvet::numeric {

template <class T>
Elements elements_of(Elements::Storage storage, const std::vector<T>& values) {
  return {storage, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
}

inline Elements reals(const std::vector<double>& values) {
  return elements_of(Elements::Storage::float64, values);
}

inline Elements integers(const std::vector<std::int64_t>& values) {
  return elements_of(Elements::Storage::int64, values);
}

}  // namespace kvet::numeric
