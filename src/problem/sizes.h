#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace kvet::problem {

// A whole number in the problem's file on which its inputs or its model depend.
struct Dimension {
  // In the order in which they shrink.
  enum class Role { batch, input, constructor };

  std::vector<std::string> names;  // `height = width = 32` has two
  std::int64_t declared = 0;
  Role role = Role::input;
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
