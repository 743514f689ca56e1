#pragma once

#include <functional>
#include <map>
#include <set>

#include "problem/sizes.h"

namespace kvet::problem {

enum class ShrinkOrder {
  // Every dimension keeps whole tiles, and equal ones stay equal, for as long as they can.
  keep_tiles,
  // As few dimensions change as possible, the batch first.
  keep_declared,
};

struct ShrinkGoal {
  double work = 0;
  ShrinkOrder order = ShrinkOrder::keep_tiles;
  DimensionSet pinned;  // dimensions that stay as declared
};

// Finds sizes at which a problem is cheap enough, yet like the declared ones in what kernels rely
// on: equalities, divisibility, and the remainder after any tile that is a power of two.
class Shrinker {
 public:
  using Measure = std::function<Cost(const Sizes&)>;

  Shrinker(std::vector<Dimension> dimensions, Measure measure);

  const std::vector<Dimension>& dimensions() const { return dimensions_; }
  const Sizes& declared() const { return declared_; }
  const Cost& cost(const Sizes& sizes);
  bool accepts(const Sizes& sizes);

  // If the goal is out of reach, the cheapest sizes found.
  Sizes shrink(const ShrinkGoal& goal);
  // The same, and then further until no sum has over so many terms.
  Sizes with_sums_within(std::int64_t terms, ShrinkGoal goal);

  DimensionSet equals_of(std::size_t dimension) const;  // as declared, itself included

  // The few dimensions that `sizes` has cut the most, with those that are declared equal together.
  std::vector<DimensionSet> most_shrunk(const Sizes& sizes) const;

 private:
  struct Stage;
  using Group = std::vector<std::size_t>;

  std::vector<Group> groups_for(const Stage& stage, const DimensionSet& pinned) const;
  bool shrink_group(Sizes& sizes, const Group& group, std::int64_t floor);
  std::vector<std::int64_t> steps_down(const Sizes& sizes, std::size_t dimension) const;

  std::vector<Dimension> dimensions_;
  Sizes declared_;
  Measure measure_;
  std::map<Sizes, Cost> costs_;
};

}  // namespace kvet::problem
