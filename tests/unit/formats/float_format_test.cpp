#include "numeric/float_format.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

namespace kvet::numeric {
namespace {

using enum Rounding;

TEST(FloatFormat, HasTheLandmarksOfEachFormat) {
  EXPECT_EQ(decode(kFp16, kFp16.largest()), 65504);
  EXPECT_EQ(decode(kFp16, 1), 0x1p-24);
  EXPECT_EQ(decode(kBf16, 0xc049), -3.140625);
  EXPECT_EQ(decode(kTf32, kTf32.one() + 1), 1 + 0x1p-10);
  EXPECT_EQ(decode(kE4m3, 0x7e), 448);
  EXPECT_EQ(decode(kE4m3, 1), 0x1p-9);
  EXPECT_TRUE(std::isnan(decode(kE4m3, 0xff)));
  EXPECT_EQ(decode(kE5m2, 0x7b), 57344);
  EXPECT_EQ(decode(kE5m2, 0xfc), -INFINITY);
  EXPECT_EQ(encode(kFp32, 0.1), std::bit_cast<std::uint32_t>(0.1F));
  EXPECT_EQ(encode(kFp64, 5e-324), 1U);
}

TEST(FloatFormat, RoundsEveryGapBetweenNeighbours) {
  for (const FloatFormat format : {kFp16, kBf16, kE4m3, kE5m2}) {
    for (std::uint64_t low = 0; low < format.largest(); ++low) {
      const double middle = (decode(format, low) + decode(format, low + 1)) / 2;
      const bool right = encode(format, decode(format, low), kUp) == low &&
                         encode(format, middle) == low + low % 2 &&
                         encode(format, std::nextafter(middle, 0)) == low &&
                         encode(format, std::nextafter(middle, INFINITY)) == low + 1 &&
                         encode(format, middle, kNearestAway) == low + 1 &&
                         encode(format, middle, kUp) == low + 1 &&
                         encode(format, middle, kDown) == low &&
                         encode(format, -middle, kTowardZero) == format.sign() + low &&
                         encode(format, -middle, kDown) == format.sign() + low + 1;
      ASSERT_TRUE(right) << "above " << low << " with " << format.fraction_bits << " fraction bits";
    }
  }
}

TEST(FloatFormat, OverflowsAndUnderflowsByMode) {
  EXPECT_EQ(encode(kFp16, 65519.9), 0x7bffU);
  EXPECT_EQ(encode(kFp16, 65520), 0x7c00U);
  EXPECT_EQ(encode(kFp16, 1e300, kTowardZero), 0x7bffU);
  EXPECT_EQ(encode(kFp16, -1e300, kUp), 0xfbffU);
  EXPECT_EQ(encode(kFp16, -1e300, kDown), 0xfc00U);
  EXPECT_EQ(encode(kFp16, -1e-300), 0x8000U);
  EXPECT_EQ(encode(kFp16, 1e-300, kUp), 1U);
  EXPECT_EQ(encode(kE4m3, 464), 0x7eU);
  EXPECT_EQ(encode(kE4m3, 465), 0x7fU);
  EXPECT_EQ(encode_scaled(kFp32, false, ~std::uint64_t{0}, 0, kTowardZero), 0x5f7fffffU);
}

TEST(FloatFormat, RoundsToIntegers) {
  for (double value = -4; value <= 4;
       value += 0.25) {  // NOLINT(bugprone-float-loop-counter): exact
    EXPECT_EQ(round_to_integer(value, kNearestEven), std::nearbyint(value));
    EXPECT_EQ(round_to_integer(value, kNearestAway), std::round(value));
    EXPECT_EQ(round_to_integer(value, kTowardZero), std::trunc(value));
    EXPECT_EQ(round_to_integer(value, kDown), std::floor(value));
    EXPECT_EQ(round_to_integer(value, kUp), std::ceil(value));
  }
  EXPECT_TRUE(std::signbit(round_to_integer(-0.25, kUp)));
}

}  // namespace
}  // namespace kvet::numeric
