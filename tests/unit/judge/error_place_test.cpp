#include "tolerance/error_place.h"

#include <gtest/gtest.h>

#include <functional>

namespace kvet::tolerance {
namespace {

std::string place_where(const std::function<bool(int, int)>& is_wrong, int rows = 64,
                        int columns = 100) {
  ErrorPlace place({rows, columns});
  for (int index = 0; index < rows * columns; ++index) {
    if (is_wrong(index / columns, index % columns)) place.add(index);
  }
  return place.text();
}

TEST(ErrorPlace, NamesTheUsualPatterns) {
  EXPECT_EQ(place_where([](int, int) { return true; }), "everywhere");
  EXPECT_EQ(place_where([](int, int c) { return c == 99; }), "in the last column");
  EXPECT_EQ(place_where([](int, int c) { return c >= 96; }), "in the last 4 columns, from 96 on");
  EXPECT_EQ(place_where([](int r, int) { return r == 0; }), "in the first row");
  EXPECT_EQ(place_where([](int, int c) { return c % 32 == 31; }), "in the last column of every 32");
  EXPECT_EQ(place_where([](int r, int c) { return r / 16 == 1 && c / 32 == 2; }),
            "in one tile, [16:32, 64:96]");
  EXPECT_EQ(place_where([](int r, int c) { return r * 100 + c >= 6144; }),
            "in the last 256 elements, from 6144 on, in the order of memory");
  EXPECT_EQ(place_where([](int r, int c) { return c > r; }, 64, 64), "in the upper triangle");
}

TEST(ErrorPlace, SeesNoPatternInChance) {
  EXPECT_EQ(place_where([](int r, int c) { return (r * 131 + c * c * 17) % 11 == 0; }),
            "scattered, with no pattern");
  EXPECT_EQ(place_where([](int r, int c) { return r == 5 && c == 7; }), "in one element");
}

}  // namespace
}  // namespace kvet::tolerance
