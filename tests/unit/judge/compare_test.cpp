#include "numeric/compare.h"

#include <gtest/gtest.h>

#include <cmath>

namespace kvet::numeric {
namespace {

template <class T>
Elements elements(Elements::Storage storage, const std::vector<T>& values) {
  return {storage, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
}

Elements reals(const std::vector<double>& values) {
  return elements(Elements::Storage::float64, values);
}

Elements integers(const std::vector<std::int64_t>& values) {
  return elements(Elements::Storage::int64, values);
}

constexpr Tolerance kTolerance{.relative = 1e-4, .noise_factor = 8};

TEST(Compare, FollowsTheScaleOfTheOutput) {
  for (const double scale : {1e-20, 1.0, 1e20}) {
    const Elements oracle = reals({scale, 0, -scale, scale});
    const Elements near = reals({scale * 1.0001, scale * 5e-5, -scale, scale});
    const Elements far = reals({scale, scale * 1e-3, -scale, scale * 1.1});
    EXPECT_EQ(compare(near, oracle, {}, kTolerance).mismatches, 0U);
    const Comparison found = compare(far, oracle, {}, kTolerance);
    EXPECT_EQ(found.mismatches, 2U);
    EXPECT_EQ(found.first, 1U);
    EXPECT_EQ(found.worst, 3U);
  }
}

TEST(Compare, AllowsWhatHonestRunsDoToACancellingSum) {
  const Elements honest = reals({1e-7});
  EXPECT_EQ(compare(reals({-5e-7}), reals({1e-17}), {&honest}, kTolerance).mismatches, 0U);
  EXPECT_EQ(compare(reals({1e-4}), reals({1e-17}), {&honest}, kTolerance).mismatches, 1U);
}

TEST(Compare, NonFiniteValuesMustMatch) {
  const Elements oracle = reals({1, INFINITY, NAN});
  EXPECT_EQ(compare(oracle, oracle, {&oracle}, kTolerance).mismatches, 0U);
  EXPECT_EQ(compare(reals({NAN, -INFINITY, 0}), oracle, {&oracle}, kTolerance).mismatches, 3U);
}

TEST(Compare, IntegersAreExactButATieMayGoEitherWay) {
  constexpr std::int64_t kLarge = std::int64_t{1} << 60;
  const Elements honest = integers({7, kLarge});
  const Comparison found = compare(integers({7, kLarge + 1}), integers({3, kLarge}), {&honest}, {});
  EXPECT_EQ(found.mismatches, 1U);
  EXPECT_EQ(found.worst, 1U);
}

TEST(AllClose, IsPyTorchsRule) {
  EXPECT_TRUE(all_close(reals({0, 100.01, INFINITY}), reals({1e-4, 100, INFINITY}), 1e-4));
  EXPECT_FALSE(all_close(reals({100.011}), reals({100}), 1e-4));
  EXPECT_FALSE(all_close(reals({1}), reals({INFINITY}), 1e-4));
  EXPECT_FALSE(all_close(reals({NAN}), reals({NAN}), 1e-4));
}

}  // namespace
}  // namespace kvet::numeric
