#include "tolerance/error_map.h"

#include <algorithm>

namespace kvet::tolerance {

ErrorMapper::ErrorMapper(std::vector<std::int64_t> shape) : shape_(std::move(shape)) {
  for (const std::int64_t size : shape_) {
    if (size <= 1) continue;
    down_.size *= across_.size;
    across_.size = size;
  }
  down_.cells = std::min(down_.size, kMostRows);
  across_.cells = std::min(across_.size, kMostColumns);
  wrong_.resize(down_.cells * across_.cells);
}

void ErrorMapper::add(std::size_t index) {
  ++wrong_.at(down_.cell_of(index / across_.size) * across_.cells +
              across_.cell_of(index % across_.size));
}

ErrorMap ErrorMapper::map() const {
  ErrorMap map{shape_};
  for (std::size_t row = 0; row < down_.cells; ++row) {
    std::string& digits = map.rows.emplace_back();
    for (std::size_t column = 0; column < across_.cells; ++column) {
      const std::size_t wrong = wrong_[row * across_.cells + column];
      const std::size_t all = down_.length_of(row) * across_.length_of(column);
      digits += static_cast<char>(wrong == 0 ? '0' : '1' + 8 * wrong / all);
    }
  }
  return map;
}

}  // namespace kvet::tolerance
