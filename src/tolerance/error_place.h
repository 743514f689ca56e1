#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace kvet::tolerance {

// Puts into words where in a tensor the wrong elements lie.
class ErrorPlace {
 public:
  explicit ErrorPlace(std::vector<std::int64_t> shape);

  // A position in row-major order. They come in ascending order.
  void add(std::size_t index);
  // "in the last column", "in one tile, [32:64, 0:32]", "everywhere".
  std::string text() const;

 private:
  // The subscripts that some wrong element has on one axis.
  struct Extent {
    std::size_t size;
    std::size_t count = 0;
    std::size_t first = 0;
    std::size_t last = 0;

    bool is_run() const { return last - first + 1 == count; }
  };

  Extent extent(std::size_t axis) const;
  // The chance that `count_` elements placed at random would miss as much of the axis is small.
  bool is_confined(const Extent& extent) const;
  std::optional<std::string> describe_axis(std::size_t axis) const;
  std::optional<std::string> describe_period(std::size_t axis, const std::string& noun) const;
  std::optional<std::string> describe_flat() const;
  std::optional<std::string> describe_triangle() const;
  std::optional<std::string> describe_tile() const;

  std::vector<std::int64_t> shape_;
  std::size_t size_ = 1;
  std::vector<std::vector<bool>> touched_;  // by axis and subscript
  std::size_t count_ = 0;
  std::size_t first_ = 0;
  std::size_t last_ = 0;
  std::size_t above_ = 0;  // the diagonal of the last two axes
  std::size_t below_ = 0;
  std::size_t inside_ = 0;  // in neither the first nor the last of their rows and columns
};

}  // namespace kvet::tolerance
