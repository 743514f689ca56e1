#include "problem/shrink.h"

#include <gtest/gtest.h>

#include <random>

#include "problem/fixed_sizes.h"

namespace kvet::problem {
namespace {

using Role = Dimension::Role;

Cost product_of(const Sizes& sizes) {
  Cost cost{.multiply_adds = 1};
  for (const std::int64_t size : sizes) cost.multiply_adds *= static_cast<double>(size);
  return cost;
}

Shrinker shrinker_for(const std::vector<std::pair<Role, std::int64_t>>& sizes,
                      const Shrinker::Measure& measure = product_of) {
  std::vector<Dimension> dimensions;
  dimensions.reserve(sizes.size());
  for (const auto& [role, value] : sizes) dimensions.push_back({{"size"}, value, role});
  return {dimensions, measure};
}

TEST(Shrink, LeavesASmallProblemAlone) {
  EXPECT_EQ(shrinker_for({{Role::batch, 16}, {Role::input, 1000}}).shrink({16000}),
            (Sizes{16, 1000}));
}

TEST(Shrink, TakesTheBatchFirstAndTheConstructorLast) {
  auto shrinker =
      shrinker_for({{Role::batch, 1024}, {Role::input, 3000}, {Role::constructor, 5000}});
  EXPECT_EQ(shrinker.shrink({128.0 * 3000 * 5000}), (Sizes{128, 3000, 5000}));
  EXPECT_EQ(shrinker.shrink({128.0 * 500 * 5000}), (Sizes{128, 440, 5000}));
}

TEST(Shrink, KeepsEqualitiesAndMakesNoNewOnes) {
  const Sizes sizes =
      shrinker_for({{Role::input, 4096}, {Role::input, 4096}, {Role::input, 2048}}).shrink({4e7});
  EXPECT_EQ(sizes[0], sizes[1]);
  EXPECT_NE(sizes[0], sizes[2]);
}

TEST(Shrink, KeepsRemaindersByTiles) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  for (int round = 0; round < 200; ++round) {
    const std::int64_t rows = 1000 + random() % 100000;
    const std::int64_t columns = 1000 + random() % 100000;
    const Sizes sizes = shrinker_for({{Role::input, rows}, {Role::input, columns}}).shrink({1e6});
    EXPECT_LE(sizes[0] * sizes[1], 1e6);
    EXPECT_EQ(sizes[0] % 256, rows % 256);
    EXPECT_EQ(sizes[1] % 256, columns % 256);
  }
}

TEST(Shrink, KeepsAWidthDivisibleByItsHeads) {
  const Sizes sizes =
      shrinker_for({{Role::constructor, 3072}, {Role::constructor, 12}}).shrink({5e3});
  EXPECT_EQ(sizes, (Sizes{384, 12}));
}

TEST(Shrink, AvoidsSizesThatTheReferenceRefuses) {
  const auto fixed_image = [](const Sizes& sizes) {
    Cost cost = product_of(sizes);
    if (sizes[1] != 224) cost.refusal = "shapes cannot be multiplied";
    return cost;
  };
  EXPECT_EQ(shrinker_for({{Role::batch, 64}, {Role::input, 224}}, fixed_image).shrink({1}),
            (Sizes{1, 224}));
}

TEST(Shrink, KeepsEnoughValuesForANormalisation) {
  const auto normalises_over_the_batch = [](const Sizes& sizes) {
    Cost cost = product_of(sizes);
    cost.norm_lengths = {2, sizes[0]};
    return cost;
  };
  EXPECT_EQ(shrinker_for({{Role::batch, 512}}, normalises_over_the_batch).shrink({1}), Sizes{16});
  EXPECT_EQ(shrinker_for({{Role::batch, 10}}, normalises_over_the_batch).shrink({1}), Sizes{10});
}

TEST(FixedSizes, AreDimensionsOrTheirProducts) {
  using Suspects = std::vector<DimensionSet>;
  const Sizes declared = {256, 224, 3000, 7};
  const Sizes shrunk = {4, 32, 440, 7};
  EXPECT_EQ(suspected_fixed_sizes(declared, shrunk, {0, 1, 7, 32, 1792, 100'003}), Suspects{});
  EXPECT_EQ(suspected_fixed_sizes(declared, shrunk, {7 * 3000 * 3000}), (Suspects{{2}}));
  // 256 may well be a block's size, so it stands apart.
  EXPECT_EQ(suspected_fixed_sizes(declared, shrunk, {224, 256, 3000}), (Suspects{{0}, {1, 2}}));
}

TEST(Shrink, LeavesPinnedDimensionsAndThoseThatCostNothing) {
  const auto ignores_last = [](const Sizes& sizes) { return product_of({sizes[0], sizes[1]}); };
  auto shrinker =
      shrinker_for({{Role::batch, 512}, {Role::input, 4096}, {Role::input, 1000}}, ignores_last);
  EXPECT_EQ(shrinker.shrink({.work = 512 * 16, .pinned = {0}}), (Sizes{512, 16, 1000}));
}

}  // namespace
}  // namespace kvet::problem
