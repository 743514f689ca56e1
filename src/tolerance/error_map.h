#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kvet::tolerance {

// A small picture of a tensor's wrong elements. The last axis that is longer than 1 runs across,
// and all others down.
struct ErrorMap {
  std::vector<std::int64_t> shape;
  // A digit for each cell: 0 if none of its elements is wrong, 9 if all are, and 1 to 8 between.
  std::vector<std::string> rows;
};

class ErrorMapper {
 public:
  static constexpr std::size_t kMostRows = 32;
  static constexpr std::size_t kMostColumns = 64;

  explicit ErrorMapper(std::vector<std::int64_t> shape);

  void add(std::size_t index);  // a position in row-major order
  ErrorMap map() const;

 private:
  struct Axis {
    std::size_t size = 1;
    std::size_t cells = 1;

    std::size_t cell_of(std::size_t subscript) const { return subscript * cells / size; }
    std::size_t start_of(std::size_t cell) const { return (cell * size + cells - 1) / cells; }
    std::size_t length_of(std::size_t cell) const { return start_of(cell + 1) - start_of(cell); }
  };

  std::vector<std::int64_t> shape_;
  Axis down_;
  Axis across_;
  std::vector<std::size_t> wrong_;
};

}  // namespace kvet::tolerance
