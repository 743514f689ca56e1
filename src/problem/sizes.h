#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace kvet::problem {

// The values that a contract allows a dimension.
struct Range {
  std::int64_t min = 1;
  std::int64_t max = std::numeric_limits<std::int64_t>::max();
  std::int64_t multiple_of = 1;

  bool holds(std::int64_t value) const {
    return value >= min && value <= max && value % multiple_of == 0;
  }
  std::int64_t first() const { return min + (multiple_of - min % multiple_of) % multiple_of; }
  std::int64_t last() const { return max - max % multiple_of; }
};

// A whole number in the problem's file on which its inputs or its model depend.
struct Dimension {
  // In the order in which they shrink.
  enum class Role { batch, input, constructor };

  std::vector<std::string> names;  // `height = width = 32` has two
  std::int64_t declared = 0;
  Role role = Role::input;
  bool shapes_inputs = true;  // if not, it is a setting such as a stride
  std::optional<Range> range;
};

// One value for each of a problem's dimensions.
using Sizes = std::vector<std::int64_t>;
using DimensionSet = std::set<std::size_t>;  // indices into Sizes

// What the reference does at some sizes.
struct Cost {
  double stored_elements = 0;  // inputs and parameters
  double computed_elements = 0;
  double multiply_adds = 0;
  double operators = 0;
  double arithmetic = 0;  // multiply-adds, and one for each element of any other operator
  double largest_tensor = 0;
  std::int64_t longest_sum = 0;
  std::vector<std::int64_t> norm_lengths;  // how many values each normalisation takes together
  bool complete = true;                    // false if there were too many operators to count
  std::string refusal;                     // where the reference rejects these sizes, as "line 12"

  // In multiply-adds. An element is drawn, copied and compared, which costs many of them.
  double work() const {
    return multiply_adds + 16 * (stored_elements + computed_elements) + 10'000 * operators;
  }
};

}  // namespace kvet::problem
