#pragma once

#include "numeric/elements.h"

// The two inner loops of a comparison, in the processor's widest vectors.
namespace kvet::numeric {

struct Row {
  const Elements& oracle;
  const double* spread;  // of the whole tensor, or null
  std::size_t begin;
  std::size_t end;
};

struct RowSums {
  double magnitudes = 0;
  double spread = 0;
  double peak = 0;  // the greatest magnitude
};

RowSums sum_row(const Row& row);

// Whether every error is at most share * (floor + relative * |oracle| + spread). A NaN is not.
bool is_row_within(const Elements& actual, const Row& row, double floor, double relative,
                   double share);

}  // namespace kvet::numeric
