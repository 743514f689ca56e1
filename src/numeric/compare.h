#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "numeric/elements.h"

// Compares tensors element by element, with no temporary of their size.
namespace kvet::numeric {

// How far honest runs lie from the oracle, for each element. Empty is all zeros.
using Spread = std::vector<double>;

// An element may differ from the oracle's by
//   absolute + relative * |oracle| + its spread
//   + the mean, over its row, of (row_relative * |oracle| + spread), leaving out a mask's fills.
// An integer may differ by its own spread alone.
struct Tolerance {
  double relative = 0;
  double row_relative = 0;
  double absolute = 0;
  std::size_t row = 0;  // its length; 0 is all. A long one counts as several
};

// That of the last dimension, or of several if they are too short to average over.
std::size_t row_length(std::span<const std::int64_t> shape);

struct Comparison {
  std::size_t mismatches = 0;
  std::size_t first = 0;  // the first and last that mismatch
  std::size_t last = 0;
  std::size_t worst = 0;  // the furthest beyond its allowance
  double worst_allowance = 0;
  double worst_ratio = 0;  // its error in allowances; infinite for a NaN
  double scale = 0;        // the oracle's mean magnitude
  double mean_allowance = 0;
};

// All have one size. `on_mismatch` is given indices in ascending order.
Comparison compare(const Elements& actual, const Elements& oracle, const Tolerance& tolerance,
                   const Spread& spread = {},
                   const std::function<void(std::size_t)>& on_mismatch = {});

// What `compare` allows each element.
std::vector<double> allowances(const Elements& oracle, const Tolerance& tolerance,
                               const Spread& spread);

// Widens `spread` to take in `factor` times the distance of `run` from the oracle.
void widen(Spread& spread, const Elements& run, const Elements& oracle, double factor = 1);

// Zero for two NaNs or two equal infinities, and never a NaN.
double distance(double a, double b);

// As torch.allclose(left, right, atol=tolerance, rtol=tolerance).
bool all_close(const Elements& left, const Elements& right, double tolerance);

}  // namespace kvet::numeric
