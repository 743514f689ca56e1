#include "problem/shrink.h"

#include <algorithm>
#include <bit>
#include <span>

namespace kvet::problem {

using Role = Dimension::Role;

// Shrinks the dimensions of one role, the largest first, to no less than `floor`.
struct Shrinker::Stage {
  Role role;
  std::int64_t floor;
  bool batch_alone = false;  // even where another dimension equals it
};

namespace {

// A step that saves less is not worth the distance from the declared problem.
constexpr double kLeastSaving = 0.02;
// Normalising over fewer values magnifies rounding, and erases the errors made before it.
constexpr std::int64_t kShortestNorm = 16;

bool keeps_norms(const Cost& shrunk, const Cost& declared) {
  const auto is_enough = [](std::int64_t length, std::int64_t as_declared) {
    return length >= std::min(kShortestNorm, as_declared);
  };
  const auto [first, second] =
      std::ranges::mismatch(shrunk.norm_lengths, declared.norm_lengths, is_enough);
  return first == shrunk.norm_lengths.end() || second == declared.norm_lengths.end();
}

// About half of `value`, with the same remainder by every power of two up to that half.
std::int64_t half_keeping_remainder(std::int64_t value) {
  const auto half = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(value) / 2);
  return half == 0 ? 0 : half + value % half;
}

}  // namespace

Shrinker::Shrinker(std::vector<Dimension> dimensions, Measure measure)
    : dimensions_(std::move(dimensions)), measure_(std::move(measure)) {
  for (const Dimension& dimension : dimensions_) declared_.push_back(dimension.declared);
}

const Cost& Shrinker::cost(const Sizes& sizes) {
  const auto known = costs_.find(sizes);
  return known != costs_.end() ? known->second
                               : costs_.emplace(sizes, measure_(sizes)).first->second;
}

bool Shrinker::accepts(const Sizes& sizes) {
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (dimensions_[i].range && !dimensions_[i].range->holds(sizes[i])) return false;
  }
  const Cost& shrunk = cost(sizes);
  const Cost& declared = cost(declared_);
  // Some references cannot be traced to their end at any size, and that refusal says nothing.
  return (shrunk.refusal.empty() || shrunk.refusal == declared.refusal) &&
         keeps_norms(shrunk, declared);
}

DimensionSet Shrinker::equals_of(std::size_t dimension) const {
  DimensionSet equals;
  for (std::size_t other = 0; other < declared_.size(); ++other) {
    if (declared_[other] == declared_[dimension]) equals.insert(other);
  }
  return equals;
}

std::vector<DimensionSet> Shrinker::most_shrunk(const Sizes& sizes) const {
  constexpr std::size_t kMostGroups = 4;
  std::vector<DimensionSet> groups;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const DimensionSet equals = equals_of(i);
    if (sizes[i] == declared_[i] || std::ranges::count(groups, equals) > 0) continue;
    groups.push_back(equals);
  }
  std::ranges::stable_sort(groups, std::greater{}, [&](const DimensionSet& group) {
    return declared_[*group.begin()] / sizes[*group.begin()];
  });
  groups.resize(std::min(groups.size(), kMostGroups));
  return groups;
}

Sizes Shrinker::shrink(const ShrinkGoal& goal) {
  static constexpr Stage kKeepTiles[] = {{Role::batch, 128},       {Role::input, 256},
                                         {Role::constructor, 256}, {Role::batch, 4},
                                         {Role::input, 32},        {Role::constructor, 32},
                                         {Role::batch, 2},         {Role::input, 16},
                                         {Role::batch, 2, true},   {Role::constructor, 16, true},
                                         {Role::input, 8, true},   {Role::constructor, 8, true},
                                         {Role::batch, 1, true}};
  static constexpr Stage kKeepDeclared[] = {{Role::batch, 2, true}, {Role::input, 16, true},
                                            {Role::batch, 1, true}, {Role::constructor, 16, true},
                                            {Role::input, 8, true}, {Role::constructor, 8, true}};
  const auto stages = goal.order == ShrinkOrder::keep_tiles ? std::span<const Stage>(kKeepTiles)
                                                            : std::span<const Stage>(kKeepDeclared);
  Sizes sizes = declared_;
  for (const Stage& stage : stages) {
    std::vector<Group> groups = groups_for(stage, goal.pinned);
    const auto current = [&](const Group& group) { return sizes[group.front()]; };
    do {
      if (cost(sizes).work() <= goal.work) return sizes;
      std::ranges::stable_sort(groups, std::greater{}, current);
    } while (std::ranges::any_of(
        groups, [&](const Group& group) { return shrink_group(sizes, group, stage.floor); }));
  }
  return sizes;
}

Sizes Shrinker::with_sums_within(std::int64_t terms, ShrinkGoal goal) {
  Sizes sizes = shrink(goal);
  while (cost(sizes).longest_sum > terms && goal.work > 1) {
    goal.work /= 4;
    sizes = shrink(goal);
  }
  return sizes;
}

std::vector<Shrinker::Group> Shrinker::groups_for(const Stage& stage,
                                                  const DimensionSet& pinned) const {
  std::map<std::pair<std::int64_t, bool>, Group> by_value;
  for (std::size_t index = 0; index < dimensions_.size(); ++index) {
    const bool alone = stage.batch_alone && dimensions_[index].role == Role::batch;
    by_value[{declared_[index], alone}].push_back(index);
  }
  std::vector<Group> groups;
  for (const auto& [value, group] : by_value) {
    Role role = Role::batch;
    for (const std::size_t index : group) role = std::max(role, dimensions_[index].role);
    const bool held =
        std::ranges::any_of(group, [&](auto index) { return pinned.contains(index); });
    if (role == stage.role && !held) groups.push_back(group);
  }
  return groups;
}

bool Shrinker::shrink_group(Sizes& sizes, const Group& group, std::int64_t floor) {
  const Cost& before = cost(sizes);
  for (const std::int64_t value : steps_down(sizes, group.front())) {
    // A new equality would hide a kernel that mixes two dimensions up, so step over it.
    const bool collides = std::ranges::find(sizes, value) != sizes.end();
    if (value < floor) continue;
    const std::int64_t further = half_keeping_remainder(value);
    const bool step_over = collides && further >= std::max<std::int64_t>(floor / 2, 2) &&
                           std::ranges::find(sizes, further) == sizes.end();
    for (const std::int64_t choice : {step_over ? further : value, value}) {
      Sizes smaller = sizes;
      for (const std::size_t index : group) smaller[index] = choice;
      const Cost& after = cost(smaller);
      if (!accepts(smaller)) continue;
      if (before.complete && after.work() > before.work() * (1 - kLeastSaving)) return false;
      sizes = std::move(smaller);
      return true;
    }
  }
  return false;
}

// The smaller values to try, the one that keeps more of the other dimensions as divisors first.
std::vector<std::int64_t> Shrinker::steps_down(const Sizes& sizes, std::size_t dimension) const {
  const std::int64_t value = sizes[dimension];
  std::vector<std::int64_t> steps = {half_keeping_remainder(value)};
  if (value % 2 != 0 || value / 2 == steps.front()) return steps;
  steps.push_back(value / 2);
  const auto divisors_kept = [&](std::int64_t step) {
    int kept = 0;
    for (std::size_t other = 0; other < sizes.size(); ++other) {
      if (declared_[dimension] % declared_[other] == 0 && step % sizes[other] == 0) ++kept;
    }
    return kept;
  };
  if (divisors_kept(steps[1]) > divisors_kept(steps[0])) std::swap(steps[0], steps[1]);
  return steps;
}

}  // namespace kvet::problem
