#include "numeric/compare.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "judge/elements.h"
#include "numeric/float_format.h"

namespace kvet::numeric {
namespace {

constexpr Tolerance kTolerance{.relative = 1e-4, .row_relative = 1e-4};

TEST(Compare, FollowsTheScaleOfTheOutput) {
  for (const double scale : {1e-20, 1.0, 1e20}) {
    const Elements oracle = reals({scale, 0, -scale, scale});
    const Elements near = reals({scale * 1.0001, scale * 5e-5, -scale, scale});
    const Elements far = reals({scale, scale * 1e-3, -scale, scale * 1.1});
    EXPECT_EQ(compare(near, oracle, kTolerance).mismatches, 0U);
    const Comparison found = compare(far, oracle, kTolerance);
    EXPECT_EQ(found.mismatches, 2U);
    EXPECT_EQ(found.first, 1U);
    EXPECT_EQ(found.worst, 3U);
  }
}

TEST(Compare, ALargeRowDoesNotExcuseASmallOne) {
  const Elements oracle = reals({1e9, 1e9, 1, 1});
  const Elements actual = reals({1e9, 1e9, 1, 1.01});
  EXPECT_EQ(compare(actual, oracle, {.row_relative = 1e-4, .row = 2}).mismatches, 1U);
}

TEST(Compare, AllowsWhatHonestRunsDoToACancellingSum) {
  const Elements oracle = reals({1e-17});
  Spread spread;
  widen(spread, reals({3e-7}), oracle);
  widen(spread, reals({1e-9}), oracle);
  EXPECT_EQ(compare(reals({-5e-7}), oracle, kTolerance, spread).mismatches, 0U);
  EXPECT_EQ(compare(reals({1e-6}), oracle, kTolerance, spread).mismatches, 1U);
}

TEST(Compare, NonFiniteValuesMustMatch) {
  const Elements oracle = reals({1, INFINITY, NAN});
  EXPECT_EQ(compare(oracle, oracle, kTolerance).mismatches, 0U);
  EXPECT_EQ(compare(reals({NAN, -INFINITY, 0}), oracle, kTolerance).mismatches, 3U);
}

TEST(Compare, IntegersAreExactButForTheirOwnSpread) {
  constexpr std::int64_t kLarge = std::int64_t{1} << 60;
  const Comparison found =
      compare(integers({4, kLarge + 1}), integers({3, kLarge}), kTolerance, {1, 0});
  EXPECT_EQ(found.mismatches, 1U);
  EXPECT_EQ(found.worst, 1U);
}

// The last size is shared among threads.
TEST(Compare, AgreesWithItsAllowancesAtAnySize) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::uniform_real_distribution<float> value(-1, 1);
  for (const auto& [rows, length] : {std::pair{1, 1}, {3, 47}, {2, 2500}, {2100, 1001}}) {
    std::vector<float> wanted(static_cast<std::size_t>(rows) * length);
    for (float& element : wanted) element = value(random);
    const Elements oracle = elements_of(Elements::Storage::float32, wanted);
    const Tolerance tolerance{1e-3, 1e-3, 1e-4, static_cast<std::size_t>(length)};
    const std::vector<double> allowed = allowances(oracle, tolerance, {});
    std::size_t planted = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const bool is_wrong = i + 1 == wanted.size() || random() % 5000 == 0;
      planted += is_wrong ? 1 : 0;
      wanted[i] += static_cast<float>(allowed[i] * (is_wrong ? 1.01 : -0.99));
    }
    const Comparison found =
        compare(elements_of(Elements::Storage::float32, wanted), oracle, tolerance);
    EXPECT_EQ(std::pair(found.mismatches, found.last), std::pair(planted, wanted.size() - 1));
  }
}

TEST(Compare, ReadsEvery16BitValue) {
  std::vector<std::uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  for (const auto& [storage, format] :
       {std::pair{Elements::Storage::float16, kFp16}, {Elements::Storage::bfloat16, kBf16}}) {
    std::vector<double> values(bits.size());
    std::ranges::transform(bits, values.begin(),
                           [&format = format](auto each) { return decode(format, each); });
    const Elements narrow = elements_of(storage, bits);
    EXPECT_EQ(compare(narrow, reals(values), {.row = 64}).mismatches, 0U);
    EXPECT_EQ(compare(reals(values), narrow, {.row = 64}).mismatches, 0U);
  }
  const std::vector<std::uint16_t> infinities(64, 0x7C00);
  EXPECT_EQ(compare(elements_of(Elements::Storage::float16, infinities),
                    reals(std::vector<double>(64, 65536)), kTolerance)
                .mismatches,
            64U);
}

TEST(AllClose, IsPyTorchsRule) {
  EXPECT_TRUE(all_close(reals({0, 100.01, INFINITY}), reals({1e-4, 100, INFINITY}), 1e-4));
  EXPECT_FALSE(all_close(reals({100.011}), reals({100}), 1e-4));
  EXPECT_FALSE(all_close(reals({1}), reals({INFINITY}), 1e-4));
  EXPECT_FALSE(all_close(reals({NAN}), reals({NAN}), 1e-4));
}

}  // namespace
}  // namespace kvet::numeric
